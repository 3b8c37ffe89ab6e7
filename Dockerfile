# The demo, and the wheel for an image of your own. See docs/shipping.md.

# Any image of Debian or Ubuntu. One without python3 gets the distribution's.
ARG BASE=docker.io/library/python:3.13-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY .ci/needs.sh .ci/
# The tools that bundle the wheel need Python 3.10, or else the distribution's.
RUN bash .ci/needs.sh build \
    && if python3 -c 'import sys; sys.exit(sys.version_info >= (3, 10))'; then \
        apt-get update && apt-get install -y --no-install-recommends python3-venv; \
    fi
COPY . .
RUN bash packaging/wheel.sh /tmp/work /dist \
    && python3 -m venv /opt/liveflame \
    && /opt/liveflame/bin/pip install --no-index /dist/*.whl

FROM scratch AS wheel
COPY --from=build /dist/ /

FROM ${BASE} AS demo
RUN if ! command -v python3; then \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3 \
        && rm -rf /var/lib/apt/lists/*; \
    fi \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin liveflame
COPY --from=build /opt/liveflame /opt/liveflame

# Off loopback, every caller needs the token: LIVEFLAME_TOKEN, or else a new one at each start.
ENV PATH=/opt/liveflame/bin:$PATH LIVEFLAME_HOST=0.0.0.0 LIVEFLAME_PORT=6160
EXPOSE 6160
# By number, so that Kubernetes can see that it is not root.
USER 10001
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["python", "-IS", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['LIVEFLAME_PORT'])); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["liveflame"]
CMD ["demo"]

#!/usr/bin/env bash
# Builds a wheel for $PYTHON that carries its libraries and their licences. See docs/shipping.md.
#
#     wheel.sh WORK_DIRECTORY OUTPUT_DIRECTORY
set -euo pipefail

here=$(dirname "$(realpath "$0")")
python=${PYTHON:-python3}
work=$(realpath -m "$1") output=$2
tools=$work/tools stages=$work/stages

if ! command -v dpkg-query >/dev/null; then
    echo "The libraries' licences are taken from Debian's packages. On this system, build the" \
        "wheel with the Dockerfile: see docs/shipping.md." >&2
    exit 1
fi

if [[ ! -e $tools/.ready ]]; then
    # auditwheel needs a newer Python than liveflame does.
    runner=$python
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' || runner=/usr/bin/python3
    "$runner" -m venv --clear "$tools"
    # Debian 12's patchelf is too old for auditwheel.
    "$tools/bin/python" -m pip install --quiet 'auditwheel>=6.4' patchelf wheel
    touch "$tools/.ready"
fi

rm -rf "$stages"
mkdir -p "$stages/whole" "$output"
"$python" -m venv "$stages/venv"
"$stages/venv/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$stages/plain" "$here/.."
PATH=$tools/bin:$PATH

# libdw is loaded on first use, so auditwheel would not see it. An empty library that needs it
# brings it in, and leads ext/os/native/libdw.c to the copy, whose name is not known yet.
wheel unpack --dest "$stages/plain" "$stages"/plain/*.whl
"${CC:-cc}" -shared -x c /dev/null -Wl,--no-as-needed -ldw \
    -o "$(echo "$stages"/plain/*/liveflame)/_libdw.so"
wheel pack --dest-dir "$stages/whole" "$stages"/plain/*/

auditwheel repair --wheel-dir "$stages/repaired" "$stages"/whole/*.whl

wheel unpack --dest "$stages/repaired" "$stages"/repaired/*.whl
python "$here/licences.py" "$stages"/repaired/*/
wheel pack --dest-dir "$output" "$stages"/repaired/*/

"""The service, host, tags and version that say where a profile came from."""

import re
import socket
from importlib.metadata import version

import pytest

pytestmark = pytest.mark.once

IDLE = 'print("ready"); input()'


def test_flags_beat_opentelemetrys_variables_and_reach_status_metrics_and_file_names(spawn):
    child = spawn.profiled(
        IDLE,
        options=["--service", "check-out", "--tag", "zone=a", "--tag", 'k8s.pod=say%2C "hi"'],
        env={"OTEL_SERVICE_NAME": "other", "OTEL_RESOURCE_ATTRIBUTES": "zone=b, k8s_pod=c%3D"},
    )
    child.expect("ready")
    status = child.status()
    assert status["service"] == "check-out"
    assert status["tags"] == {"k8s.pod": 'say, "hi"', "k8s_pod": "c=", "zone": "a"}
    assert status["host"] == socket.gethostname()
    assert status["liveflame_version"] == version("liveflame")
    info = re.search(r"^liveflame_info.*", child.get("metrics").ok().body.decode(), re.MULTILINE)[0]
    assert 'service="check-out"' in info
    assert info.endswith(r'tag_k8s_pod="say, \"hi\"",tag_zone="a"} 1')
    name = child.get("api/v1/profile", format="pprof").ok().headers["Content-Disposition"]
    assert re.search(r'"check-out-cpu-\d{8}T\d{6}Z\.pb\.gz"', name)


@pytest.mark.parametrize(
    ("env", "service"),
    [
        ({"OTEL_SERVICE_NAME": "a", "OTEL_RESOURCE_ATTRIBUTES": "service.name=b"}, "a"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "service.name=b"}, "b"),
        ({"OTEL_RESOURCE_ATTRIBUTES": "not pairs"}, "program1.py"),
    ],
)
def test_the_default_service(spawn, env, service):
    child = spawn.profiled(IDLE, env={"OTEL_SERVICE_NAME": None, **env})
    assert (child.status()["service"], child.status()["tags"]) == (service, {})


def test_a_tag_without_a_value_is_refused(spawn):
    child = spawn.profiled(IDLE, options=["--tag", "zone"])
    assert child.wait() == 2
    assert "--tag must be up to 32 of KEY=VALUE" in child.stderr

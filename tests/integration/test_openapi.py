"""The OpenAPI document is true of the replies, and of a profile that version 1 saved."""

import json
import sys
from pathlib import Path

import pytest

from harness import ROOT, TIMEOUT
from shop import open_shop, open_stream

pytestmark = pytest.mark.once

SAVED = ROOT / "tests" / "unit" / "api" / "profile_v1.json"


@pytest.fixture(scope="module")
def shop(module_spawn):
    return open_shop(module_spawn)


def closed(node):
    """The document, but with no room for a field that it does not name."""
    if isinstance(node, list):
        return list(map(closed, node))
    if not isinstance(node, dict):
        return node
    node = {key: closed(value) for key, value in node.items()}
    return {"additionalProperties": False, **node} if "properties" in node else node


@pytest.fixture(scope="module")
def document(shop):
    return closed(shop.get("api/v1/openapi.json").ok().json())


def validate(document, schema, instance):
    from jsonschema import Draft202012Validator

    Draft202012Validator({**schema, "components": document["components"]}).validate(instance)


def test_every_reply_has_the_fields_that_are_described_and_no_other(shop, document):
    queries = {
        "/api/v1/profile": [{}, {"mode": "all"}, {"mode": "tasks", "nest": "true"}],
        "/api/v1/source": [{"file": shop.file}],
        "/api/v1/threads": [{}, {"native": "true"}],
    }
    checked = 0
    for path, methods in document["paths"].items():
        reply = methods.get("get", {}).get("responses", {}).get("200", {})
        content = reply.get("content", {}).get("application/json")
        for query in queries.get(path, [{}]) if content else []:
            validate(document, content["schema"], shop.get(path, **query).ok().json())
            checked += 1
    assert checked >= 14


def test_so_have_the_streams_messages(shop, document):
    with open_stream(shop) as stream:
        for _ in ["snapshot", "delta"]:
            message = json.loads(stream.recv(TIMEOUT))
            validate(document, {"$ref": "#/components/schemas/Message"}, message)


def test_a_version_1_profile_is_still_valid(document):
    validate(document, {"$ref": "#/components/schemas/Profile"}, json.loads(SAVED.read_bytes()))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_schemathesis_finds_nothing(spawn):
    child = open_shop(spawn)
    routes = len(child.get("api/v1/openapi.json").json()["paths"])
    checker = spawn.command(
        *(Path(sys.executable).with_name("schemathesis"), "run"),
        *(child.url_of("api/v1/openapi.json"), "--url", child.url),
        # It has no WebSocket client, and to any other the stream's answer is 426.
        *("--checks", "all", "--exclude-path", "/api/v1/stream"),
        *("--exclude-path", "/api/v1/detach"),  # which would end the server
        *("--phases", "coverage,fuzzing", "--max-examples", 15, "--seed", 1),
        *("--suppress-health-check", "all", "--request-timeout", 120, "--no-color"),
        env={
            "SCHEMATHESIS_HOOKS": Path(__file__).with_name("schemathesis_hooks.py"),
            "NO_PROXY": "*",
        },
    )
    assert checker.wait(540) == 0, checker.stdout + checker.stderr
    assert f"Tested: {routes - 3}" in checker.stdout  # nor does it test the document itself

"""Go's pprof, Prometheus and speedscope's schema read us unchanged."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from collections import Counter

import pytest

import exports
from harness import ROOT, Api, wait_until, weight_under
from shop import open_shop

pytestmark = [pytest.mark.once, pytest.mark.slow]

SPEEDSCOPE = "speedscope@1.25.0"
TOKEN = "a-token-for-the-tools"


@pytest.fixture(scope="module")
def shop(module_spawn):
    return open_shop(module_spawn)


@pytest.fixture(scope="module")
def awkward(module_spawn):
    return exports.open_awkward(module_spawn)


@pytest.fixture
def guarded(spawn):
    child = spawn.profiled("while True: pass", options=["--token", TOKEN])
    return Api(child.url)


@pytest.fixture
def pprof(tmp_path):
    go = shutil.which("go") or shutil.which("go", path="/usr/local/go/bin")
    assert go, "this test needs Go"
    env = {**os.environ, "PPROF_TMPDIR": str(tmp_path), "GOTOOLCHAIN": "local"}

    def run(*arguments):
        command = [go, "tool", "pprof", "-nodefraction=0", "-unit=us", *arguments]
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=False)

    return run


def under(report, function):
    """The `cum` column of `-top`."""
    assert report.returncode == 0, report.stderr
    row = re.search(rf" (\d+)us +\S+%  {re.escape(function)}\n", report.stdout)
    return int(row.group(1)) if row else 0


HOLDER = """
    import threading
    lock = threading.Lock()

    def keep():
        return bytes([1]) * (32 << 20)

    def wait():
        with lock:
            pass

    def hold():
        with lock:
            threading.Thread(target=wait, daemon=True).start()
            print("ready")
            input()

    table = keep()
    hold()
"""


# From Go 1.25 on, the first use of the tool compiles it.
@pytest.mark.timeout(900)
class TestGoToolPprof:
    def test_it_has_our_weights_labels_and_lines(self, pprof, shop):
        url = shop.url_of("api/v1/profile", format="pprof")
        whole, tenant = pprof("-top", url), pprof("-top", "-tagfocus=tenant=globex", url)
        for function in ["price", "pack", "<module>"]:
            assert under(whole, function) == weight_under(shop.folded(), function) > 0
        assert (under(tenant, "pack"), under(tenant, "price")) == (under(whole, "pack"), 0)
        assert re.search(r"\dus +\d+: +sum\(range", pprof("-list=^price$", url).stdout)

    def test_it_takes_odd_names_and_deep_stacks(self, pprof, awkward):
        report = pprof("-top", awkward.url_of("api/v1/profile", format="pprof", mode="wall"))
        stacks = exports.read_json(awkward.get("api/v1/profile", mode="wall").body, "wall")
        for function in [exports.SHOWN, "top", "[truncated]", "bottom"]:
            assert under(report, function) == sum(w for s, w in stacks.items() if function in s)

    @pytest.mark.parametrize(("path", "kind"), [("", "cpu"), ("debug/fgprof", "wall")])
    def test_it_scrapes_with_the_token(self, pprof, guarded, path, kind):
        url = guarded.url_of(path)
        refusal = pprof("-top", "-seconds=1", url)
        assert refusal.returncode and "401" in refusal.stderr and "token" in refusal.stderr

        def scrape():
            report = pprof("-top", "-seconds=1", url.replace("//", f"//any:{TOKEN}@"))
            return under(report, "<module>") and report.stdout

        assert f"Type: {kind}\n" in wait_until(scrape, timeout=120)

    def test_it_reads_gos_other_profiles(self, pprof, spawn):
        child = spawn.profiled(HOLDER)
        child.expect("ready")
        for route, kind, function in [
            ("heap", "inuse_space", "keep"),
            ("allocs", "alloc_space", "keep"),
            ("mutex", "delay", "hold"),
            ("block", "delay", "wait"),
            ("goroutine", "goroutine", "wait"),
        ]:

            def scrape(route=route, function=function):
                report = pprof("-top", child.url_of(f"debug/pprof/{route}"))
                assert report.returncode == 0, report.stderr
                return f"  {function}\n" in report.stdout and report.stdout

            assert f"Type: {kind}\n" in wait_until(scrape, timeout=120)


def example(heading):
    """The first block of YAML under that heading of docs/fleet.md."""
    text = (ROOT / "docs" / "fleet.md").read_text("utf-8").split(f"# {heading}\n")[1]
    return text.split("```yaml\n")[1].split("```")[0]


def test_promtool_finds_no_fault(shop, awkward, tmp_path):
    for child in (shop, awkward):
        subprocess.run(
            ["promtool", "check", "metrics"], input=child.get("metrics").body, check=True
        )
    (tmp_path / "rules.yml").write_text(example("Alerts"))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)
    for name in re.findall(r"liveflame_\w+", example("Alerts")):
        if not name.startswith("liveflame_container_"):  # those are there only under a limit
            assert f"# TYPE {name} " in shop.get("metrics").body.decode()


def test_the_documented_alerts_cover_every_kind_of_finding(shop):
    kinds = re.findall(r'findings_total{kind="(\w+)"', shop.get("metrics").body.decode())
    patterns = re.findall(r'kind=~?"(.+?)"', example("Alerts"))
    assert set("|".join(patterns).split("|")) == set(kinds)


def test_prometheus_scrapes_with_the_documented_configuration(
    spawn, tmp_path, shop, awkward, guarded
):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    targets = [f"127.0.0.1:{child.port}" for child in (shop, awkward, guarded)]
    job, count = re.subn(r"targets: .*", f"targets: {targets[2:]}", example("Prometheus"))
    assert count == 1
    job = job.replace("/etc/liveflame/token", str(tmp_path / "token"))
    # The other two have no token set, and let a local caller in.
    job += f"  - {{job_name: local, static_configs: [{{targets: {targets[:2]}}}]}}\n"
    (tmp_path / "prometheus.yml").write_text("global: {scrape_interval: 2s}\n" + job)
    server = spawn.command(
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    )
    listening = re.compile(r'"Listening on".* address=(127\.0\.0\.1:\d+)')
    api = Api(f"http://{wait_until(lambda: listening.search(server.stderr)).group(1)}/")

    def values(query, label):
        reply = api.get("api/v1/query", query=query)
        rows = reply.json()["data"]["result"] if reply.status == 200 else []
        return {row["metric"][label]: float(row["value"][1]) for row in rows}

    sampling = dict(zip(targets, [0, 0, 1]))
    wait_until(lambda: values("liveflame_sampling", "instance") == sampling, timeout=90)
    kinds = Counter(row["kind"] for row in shop.get("api/v1/findings").json()["findings"])
    made = values(f'liveflame_findings_total{{instance="{targets[0]}"}} > 0', "kind")
    assert made == kinds != {}


def test_the_speedscope_export_passes_its_schema(shop, awkward, tmp_path):
    from jsonschema import Draft7Validator

    subprocess.run(["npm", "pack", "--silent", SPEEDSCOPE], cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/dist/release/file-format-schema.json"))
    validator = Draft7Validator(schema)
    for child, query in [
        *((shop, {"mode": mode}) for mode in ["cpu", "wall", "gil", "tasks"]),
        (shop, {"thread": "nobody"}),
        (awkward, {"mode": "wall", "lines": "true"}),
    ]:
        export = child.profile(format="speedscope", **query)
        validator.validate(export)
    del export["profiles"][0]["weights"]
    assert not validator.is_valid(export)

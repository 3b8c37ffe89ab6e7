"""What the tests of labels and operations share."""

import re
import sys

from harness import ROOT, wait_until
from launching import LIVEFLAME
from profiles import Profile

QUEUE_IN_A_FOLDER = """
folders = dict.fromkeys(["data_folder_in", "data_folder_out", "control_folder"], "queue")
app.conf.update(broker_url="filesystem://", broker_transport_options=folders)
"""


def operations(api, **query):
    """The rows by name."""
    reply = api.get("api/v1/operations", **query).ok().json()
    return {row["name"]: row for row in reply["operations"]}


def counts(api, **query):
    return {name: row["count"] for name, row in operations(api, **query).items() if row["count"]}


def wait_for_counts(api, expected):
    """A server ends a call a little after its client has the reply."""
    wait_until(lambda: sum(counts(api).values()) >= sum(expected.values()))
    assert counts(api) == expected


def slow_findings(api):
    """The latest for each name."""
    findings = api.get("api/v1/findings").ok().json()["findings"]
    in_order = sorted(findings, key=lambda each: each["start"])
    return {each["operation"]: each for each in in_order if each["kind"] == "slow_operation"}


def labels_under(api, function, mode="wall"):
    """Each different set of labels that has weight under `function`. Waits for the first."""

    def find():
        profile = Profile.of(api)
        document = profile.document
        found = {
            row["labels"]
            for row, sample in zip(document["samples"], profile.samples)
            if row[mode] and function in sample.functions
        }
        return [document["labels"][index] if index >= 0 else {} for index in sorted(found)]

    return wait_until(find)


def start_celery(spawn, module, tasks, sending, options):
    """Profiles two workers of the manual's recipe and `tasks`, once `sending` has queued theirs.

    Returns the process that serves the page, and the module's source.
    """
    manual = (ROOT / "docs/operations.md").read_text()
    recipe = re.search(r"## Celery\n.*?```python\n(.*?)```", manual, re.DOTALL).group(1)
    source = recipe + QUEUE_IN_A_FOLDER + tasks
    (spawn.directory / f"{module}.py").write_text(source)
    (spawn.directory / "queue").mkdir()
    spawn.command(sys.executable, "-c", f"from {module} import *; {sending}").finish()
    worker = [LIVEFLAME.with_name("celery"), "--quiet", f"--app={module}", "worker", "-c2"]
    return spawn.command(LIVEFLAME, "run", "--port=0", *options, "--", *worker), source


def line_of(child_script, text):
    """The number of the one line that has `text`."""
    (number,) = (n for n, line in enumerate(child_script.splitlines(), 1) if text in line)
    return number

"""What the tests of labels and operations share."""

from harness import wait_until
from profiles import Profile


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


def line_of(child_script, text):
    """The number of the one line that has `text`."""
    (number,) = (n for n, line in enumerate(child_script.splitlines(), 1) if text in line)
    return number

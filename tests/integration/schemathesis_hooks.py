"""What schemathesis cannot learn from an OpenAPI document. test_openapi.py has it load this."""

import re

import schemathesis

# OpenAPI has no way to say that two parameters exclude each other. Their descriptions do.
CONFLICT = re.compile(
    r"cannot be used|needs (mode=tasks|format=text)|no later than to|with format=\w+, not|only once"
)


@schemathesis.hook
def before_call(context, case, kwargs):
    """A request for the next hour is valid, and would take that long."""
    if not case.path.startswith(("/api/v1/profile", "/debug/")):
        return
    waits_unasked = case.path in ("/debug/pprof/profile", "/debug/fgprof")
    seconds = (case.query or {}).get("seconds", 30 if waits_unasked else 0)
    try:
        (seconds,) = seconds if isinstance(seconds, list) else [seconds]
        is_long = 0.001 < float(str(seconds)) <= 3600
    except ValueError:
        return
    if is_long:
        case.query = {**(case.query or {}), "seconds": 0.001}


@schemathesis.hook
def filter_failure(context, failure, case, response):
    is_refusal = type(failure).__name__ == "RejectedPositiveData" and response.status_code == 400
    return not (is_refusal and CONFLICT.search(response.text))

"""What several libraries spell alike."""

from liveflame._operations._calls import MYSQL, POSTGRESQL, SQLITE

# Django's `vendor`, and SQLAlchemy's `dialect.name`.
DIALECTS = {"mariadb": MYSQL, "mysql": MYSQL, "postgresql": POSTGRESQL, "sqlite": SQLITE}


def without_anchors(pattern: str) -> str:
    """A regular expression as the template of a route."""
    if pattern[-1:] == "$" and pattern[-2:] != "\\$":
        pattern = pattern[:-1]
    return pattern[1:] if pattern[:1] == "^" else pattern

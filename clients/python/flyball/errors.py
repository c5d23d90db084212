"""What a call raises."""

from collections.abc import Mapping
from typing import Any


class FlyballError(Exception):
    """A problem document. `code` is stable, `field` names what is at fault, and `status` is HTTP's, or 0."""

    def __init__(self, problem: Mapping[str, Any], status: int = 0) -> None:
        super().__init__(problem, status)
        self.problem, self.status = problem, status
        self.code: str = problem.get("code", "")
        self.detail: str = problem.get("detail", "")
        self.field: str | None = problem.get("field")
        self.job: str | None = problem.get("job")

    def __str__(self) -> str:
        visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in self.detail)  # it may quote a file
        return f"{visible} ({self.code})"


class JobFailed(FlyballError):
    """A job was accepted, and then failed or was cancelled. `job` is its id."""


class Unreachable(FlyballError):
    """No answer came, or not from a Flyball daemon."""

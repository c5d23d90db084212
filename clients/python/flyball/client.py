"""The calls. Keyword arguments are the fields of the REST API, and the daemon checks them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

from . import tables, wire
from .resources import Dataset, Job, Learner, Market, Resource
from .transport import Transport, path_of
from .wire import Record

AnyResource = TypeVar("AnyResource", bound=Resource)
REQUEST_FIELDS = ("seed", "timeout", "label", "webhook")  # beside `params`, not in it


def _with_query(path: str, query: Mapping[str, Any]) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return path + ("&" if "?" in path else "?") + given if given else path


def _request(type: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    beside = {name: given.pop(name) for name in REQUEST_FIELDS if name in given}
    return {"type": type, "params": given, **beside}


class Client:
    """A daemon. Threads may share one.

    The defaults are $FLYBALL_URL or else http://127.0.0.1:8080, $FLYBALL_TOKEN and $FLYBALL_CACERT. A busy or
    restarting daemon is tried for `retry_seconds`, with an idempotency key, so that each call takes effect once.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, cacert: str | None = None, retry_seconds: float = 30
    ) -> None:
        self._transport = Transport(
            url or os.environ.get("FLYBALL_URL") or "http://127.0.0.1:8080",
            token or os.environ.get("FLYBALL_TOKEN"),
            cacert or os.environ.get("FLYBALL_CACERT") or None,
            retry_seconds,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Record:
        """Any call of the REST API that answers in JSON."""
        path = _with_query(path, {"matrices": "base64", **query})
        content = self._transport.send(method, path, None if body is None else wire.encode(body))
        reply: Record = wire.decode(content) if content else Record()
        return reply

    def fetch(self, path: str, **query: Any) -> bytes:
        """Any GET, as it comes."""
        return self._transport.send("GET", _with_query(path, query))

    def upload(self, table: Any, columns: Sequence[str] | None = None, *, name: str | None = None) -> Dataset:
        """Stores a data frame, {column: values}, an array of samples x `columns`, a file's path, or its bytes."""
        is_path = isinstance(table, str | os.PathLike)
        if columns is not None and (is_path or isinstance(table, bytes)):
            raise ValueError("a file names its own columns")
        path = _with_query("/v1/datasets", {"name": name or (Path(table).name if is_path else None)})
        if is_path:
            with open(table, "rb") as file:
                reply = self._transport.send("POST", path, file if file.seekable() else file.read())
        else:
            content = table if isinstance(table, bytes) else tables.to_file(table, columns)
            reply = self._transport.send("POST", path, content)
        return Dataset(self, wire.decode(reply))

    def submit(self, type: str, /, **params: Any) -> Job:
        """Queues a job. `seed`, `timeout`, `label` and `webhook` may stand among the params."""
        return Job(self, self.call("POST", "/v1/jobs", _request(type, params)))

    def job(self, type: str, /, **params: Any) -> Job:
        """Runs a job, and returns once it has succeeded."""
        return Job(self, self.call("POST", "/v1/jobs", _request(type, params), wait=30)).wait()

    def run(self, type: str, /, **params: Any) -> Record:
        """The result of a job that is not stored."""
        result: Record = self.call("POST", "/v1/run", _request(type, params)).result
        return result

    def identify(self, *logs: Any, columns: Sequence[str] | None = None, **params: Any) -> Job:
        """Fits one model to the logs, each a Dataset or anything that `upload` takes."""
        datasets = [log if isinstance(log, Dataset) else self.upload(log, columns) for log in logs]
        return self.job("identify", dataset=datasets[0] if len(datasets) == 1 else datasets, **params)

    def lqr(self, model: Job | str | Mapping[str, Any], **params: Any) -> Job:
        """Designs a controller for an identify job, or for matrices {A, B, ...}."""
        return self.job("lqr", model=model, **params)

    def learner(self, type: str, /, **params: Any) -> Learner:
        return Learner(self, self.call("POST", "/v1/learners", _request(type, params)))

    def market(self, **fields: Any) -> Market:
        return Market(self, self.call("POST", "/v1/markets", fields))

    def get(self, kind: type[AnyResource], id: str) -> AnyResource:
        """Something stored earlier: `client.get(flyball.Job, id)`."""
        return kind(self, self.call("GET", path_of(kind.collection, id)))

    def each(self, kind: type[AnyResource], **filters: Any) -> Iterator[AnyResource]:
        """All of a kind, newest first: `client.each(flyball.Job, status="running")`."""
        page = Record(next=None)
        while "items" not in page or page["next"]:
            page = self.call("GET", path_of(kind.collection), after=page["next"], **filters)
            yield from (kind(self, item) for item in page["items"])

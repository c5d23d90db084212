"""Handles on what the daemon stores."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import tables
from .errors import JobFailed
from .transport import path_of
from .wire import Record, Stored

if TYPE_CHECKING:
    from .client import Client


class Resource(Stored):
    """`record` is the daemon's last description of it, whose members are also attributes."""

    def __init__(self, client: Client, record: Record) -> None:
        self.client, self.record, self.id = client, record, record["id"]

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "record"), name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def _path(self, *parts: str) -> str:
        return path_of(self.collection, self.id, *parts)

    def _post(self, action: str, body: Mapping[str, Any]) -> Record:
        return self.client.call("POST", self._path(action), body)

    def refresh(self) -> Self:
        self.record = self.client.call("GET", self._path())
        return self

    def delete(self) -> None:
        self.client.call("DELETE", self._path())

    def plot(self, view: str | None = None) -> str:
        """An SVG document."""
        return self.client.fetch(self._path("plot.svg"), view=view).decode()


class Dataset(Resource):
    collection = "datasets"

    def download(self) -> dict[str, NDArray[Any]]:
        """{column: values}, which `pandas.DataFrame` accepts. Texts and times are as in the CSV."""
        return tables.from_csv(self.client.fetch(self._path("data")), self.columns, self.record.get("kinds", []))


class Job(Resource):
    """The members of its result are attributes too: `job.K` is `job.result.K`."""

    collection = "jobs"

    def __getattr__(self, name: str) -> Any:
        record = object.__getattribute__(self, "record")
        return getattr(record if name in record or not record.get("result") else record.result, name)

    def wait(self, progress: Callable[[float], object] | None = None) -> Self:
        """Returns once the job has succeeded. `progress` hears the share done, every second."""
        while self.status in ("queued", "running") or "params" not in self.record:
            if progress:
                progress(self.progress)
            self.record = self.client.call("GET", self._path(), wait=1 if progress else 30)
        if self.status != "succeeded":
            problem = self.record.get("error") or {"code": "cancelled", "detail": "the job was cancelled"}
            raise JobFailed({**problem, "job": self.id})
        return self

    def cancel(self) -> Self:
        self.client.call("POST", self._path("cancel"))
        self.record = self.client.call("GET", self._path(), wait=10)
        return self

    def export(self, format: str = "c") -> str:
        """The controller or policy as a program: "c", "python" or "matlab"."""
        return self.client.fetch(self._path("export"), format=format).decode()

    def to_control(self) -> Any:
        """A python-control StateSpace, in deviations from the operating point.

        Of an identify job, the plant. Of an lqr job, the controller from measurements to inputs, with its sign:
        close the loop with `control.feedback(plant, controller, sign=1)`.
        """
        import control

        result = self.wait().result
        if self.type == "identify":
            model = (result.get("linearized") or result).model
            states, inputs = len(model.A), len(model.inputs)
            if not inputs:
                raise TypeError("a model without inputs is no StateSpace; its matrices are in `job.model`")
            B = np.reshape(model.B, (states, inputs))
            C = model.get("C", np.eye(states))
            D = np.reshape(model.get("D", np.zeros((states, inputs))), (len(C), inputs))
            return control.ss(
                model.A,
                B,
                C,
                D,
                model.get("dt") or True,
                inputs=_signal_names(model.inputs),
                outputs=_signal_names(model.get("outputs") or model.states),
            )
        dt = result.get("dt") or True
        if result.get("controller"):
            return control.ss(*(result.controller[letter] for letter in "ABCD"), dt)
        if not isinstance(result.get("K"), np.ndarray):
            raise TypeError(f"this {self.type} job has neither a linear model nor one fixed controller")
        return control.ss([], [], [], -result.K, dt)


def _signal_names(columns: Iterable[str]) -> list[str]:
    return [column.replace(".", "_") for column in columns]  # python-control keeps the point for subsystems


class Learner(Resource):
    """The daemon decides what to try next; the caller runs the plant or the simulator."""

    collection = "learners"

    def ask(self) -> Record:
        """{batch, policies: [{M, mean, std}]}. A policy acts as `M @ ((observation - mean) / std)`."""
        return self._post("ask", {})

    def tell(self, batch: int, returns: ArrayLike, **fields: Any) -> Record:
        """`returns` are in the order of the policies, with NaN for those not yet known."""
        return self._post("tell", {"batch": batch, "returns": returns, **fields})

    def step(self, t: int, state: ArrayLike, applied: ArrayLike | None = None) -> NDArray[np.float64]:
        """The input to apply now. `applied` is the one that was really applied last."""
        body = {"t": t, "state": state} | ({} if applied is None else {"applied": applied})
        return np.asarray(self._post("step", body).input, float)


class Market(Resource):
    collection = "markets"

    def next_round(self, **fields: Any) -> Record:
        """{round, matches: [{id, agent, arm}], unmatched}."""
        return self._post("rounds", fields)

    def reward(self, rewards: Mapping[str, float] | Iterable[Mapping[str, Any]]) -> Record:
        """Takes {match id: reward}, or the API's own list."""
        if isinstance(rewards, Mapping):
            rewards = [{"match": match, "reward": reward} for match, reward in rewards.items()]
        return self._post("rewards", {"rewards": list(rewards)})

    def set_participants(self, **fields: Any) -> Record:
        """Adds or changes `agents` and `arms`."""
        return self._post("participants", fields)

    def agent(self, agent: str) -> Record:
        """What the market has learned about one agent's arms."""
        return self.client.call("GET", self._path("agents", agent))

    def remove_agent(self, agent: str) -> None:
        self.client.call("DELETE", self._path("agents", agent))

    def remove_arm(self, arm: str) -> None:
        self.client.call("DELETE", self._path("arms", arm))

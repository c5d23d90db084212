"""Python values to JSON and back. Matrices travel as base64, so they keep every bit."""

import base64
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


class Record(dict[str, Any]):
    """A JSON object whose members are also attributes: `record.model.A`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"{name!r} is not among {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Stored:
    """Something that the daemon keeps. In a request it stands for its id."""

    id: str
    collection: str


def _member(name: Any, value: Any) -> Any:
    is_matrix = isinstance(value, Stored) and value.collection == "datasets" and name != "dataset"
    return {"dataset": value.id} if is_matrix else plain(value)


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN becomes null: not known."""
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Stored):
        return value.id
    if isinstance(value, Mapping):
        return {plain(key): _member(key, member) for key, member in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return Path(value).read_text(encoding="utf-8")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if not hasattr(value, "__array__"):
        raise TypeError(f"a {type(value).__name__} cannot be sent to the daemon")
    array = np.asarray(value)
    if array.ndim == 2 and array.dtype.kind == "f" and array.size:
        return {"shape": array.shape, "base64": plain(array.astype("<f8", copy=False).tobytes())}
    return plain(list(array) if array.ndim > 2 else array.tolist())


def encode(body: Any) -> bytes:
    return json.dumps(plain(body), separators=(",", ":"), allow_nan=False).encode()


def _is_vector(items: list[Any]) -> bool:
    """The daemon writes a real with its point, so lists of counts and indices stay lists."""
    kinds = set(map(type, items))
    return float in kinds and kinds <= {float, int, type(None)}


def _is_matrix(members: dict[str, Any]) -> bool:
    """The names alone do not tell: users choose the keys of some objects."""
    return len(members) == 2 and isinstance(members.get("shape"), list) and isinstance(members.get("base64"), str)


def _revive(members: dict[str, Any]) -> Any:
    if _is_matrix(members):
        return np.frombuffer(bytearray(base64.b64decode(members["base64"])), "<f8").reshape(members["shape"])
    for name, member in members.items():
        if isinstance(member, list) and _is_vector(member):
            members[name] = np.array(member, float)
    return Record(members)


def decode(text: bytes) -> Any:
    return json.loads(text, object_hook=_revive)

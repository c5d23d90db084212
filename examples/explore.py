#!/usr/bin/env python3
"""Active against random inputs, on three systems from section 3.3 of Mania, "The sample complexity of simple
reinforcement learning". The daemon is at $FLYBALL_URL. Name a system to print its request instead."""

import json
import os
import random
import sys
import urllib.request
from typing import Any

Params = dict[str, Any]


def names(letter: str, count: int) -> list[str]:
    return [f"{letter}{i + 1}" for i in range(count)]


def length(vector: list[str]) -> str:
    return "sqrt(" + "+".join(f"{entry}^2" for entry in vector) + ")"


def diagonal(size: int, value: float) -> list[list[float]]:
    return [[value * (i == j) for j in range(size)] for i in range(size)]


def near_diagonal(size: int, value: float, spread: float, draw: random.Random) -> list[list[float]]:
    return [[entry + draw.gauss(0, spread / size**0.5) for entry in row] for row in diagonal(size, value)]


def side_by_side(*blocks: list[list[float]]) -> list[list[float]]:
    return [[entry for row in rows for entry in row] for rows in zip(*blocks, strict=True)]


def outer_region(size: int = 24, seed: int = 1) -> Params:
    """Example 3.3.1. The state gets beyond 3/2 only if successive inputs point the same way."""
    x, u = names("x", size), names("u", size)
    inner, outer = ([f"{entry}*({length(x)} {side} 1.5)" for entry in x] for side in ("<=", ">"))
    beyond = near_diagonal(size, 0.2, 0.2, random.Random(seed))
    return {
        "states": size,
        "inputs": size,
        "features": inner + outer + u,
        "coefficients": side_by_side(diagonal(size, 0.5), beyond, diagonal(size, 1)),
        "W": 0,
        "input_radius": 1,
        "plan_length": 6,
    }


def piecewise(size: int = 3, seed: int = 1) -> Params:
    """Example 3.3.3, with noise: two linear pieces that blend as x1 goes from -1/2 to 1/2."""
    x, u = names("x", size), names("u", size)
    bounded = [f"{entry}*min(1, 10/{length(x)})" for entry in x]
    blend = "clip(x1 + 0.5, 0, 1)"
    draw = random.Random(seed)
    pieces = [near_diagonal(size, 0.5, 0.2, draw) for _ in range(2)]
    return {
        "states": size,
        "inputs": size,
        "features": [f"{g}*{blend}" for g in bounded] + [f"{g}*(1 - {blend})" for g in bounded] + u,
        "coefficients": side_by_side(*pieces, diagonal(size, 1)),
        "W": 1e-5,
        "input_radius": 0.2,
    }


def pendulum() -> Params:
    """Example 3.3.4, in steps of 0.05 s, with a torque too weak to lift it."""
    return {
        "states": ["speed", "angle"],
        "inputs": ["torque"],
        "features": ["speed", "sin(angle)", "torque"],
        "increment": True,
        "coefficients": [[-0.05, -0.49, 0.05], [0.05, 0, 0]],
        "W": 1e-5,
        "input_limits": {"min": -1, "max": 1},
    }


SYSTEMS = {"outer_region": outer_region, "piecewise": piecewise, "pendulum": pendulum}


def error(system: Params, **settings: Any) -> float:
    body = {"type": "explore", "params": system | settings | {"keep_log": False}, "seed": 1}
    url = os.environ.get("FLYBALL_URL", "http://localhost:8080") + "/v1/run"
    with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
        return float(json.load(reply)["result"]["error"])


def main() -> None:
    if len(sys.argv) > 1:
        print(json.dumps({"type": "explore", "params": SYSTEMS[sys.argv[1]]()}))
        return
    print(f"{'median error':14}{'active, 300':>14}{'random, 300':>14}{'random, 1200':>14}")
    for name, make in SYSTEMS.items():
        system = make() | {"trials": 1 if name == "outer_region" else 9}
        unplanned = system | {"strategy": "random", "plan_length": None}
        errors = [error(system, steps=300), error(unplanned, steps=300), error(unplanned, steps=1200)]
        print(f"{name:14}" + "".join(f"{value:14.2g}" for value in errors))


if __name__ == "__main__":
    main()

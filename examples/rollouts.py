#!/usr/bin/env python3
"""Certainty-equivalent, robust and sampled control, on the plant of Dean, Mania, Matni, Recht and Tu, "On the sample
complexity of the linear quadratic regulator". The first table is against the number of rollouts, and the second against
the size of the model's error. The daemon is at $FLYBALL_URL; the argument is the number of trials per row."""

import sys
from typing import Any

import flyball
import numpy as np

PLANT = {"A": 1.01 * np.eye(3) + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1)), "B": np.eye(3)}
WEIGHTS = {"Q": 1e-3, "R": 1}
COLUMNS = {"states": ["x1", "x2", "x3"], "inputs": ["u1", "u2", "u3"], "trajectory": "trajectory"}
METHODS = ("ce", "robust", "sampled")

client = flyball.Client()


def gap(design: Any) -> float:
    """How far the design's cost on the true plant is above the optimum, as a share of it."""
    judged = client.run("evaluate", model=PLANT, K=design.K, include=[], **WEIGHTS)
    return judged.cost / judged.optimal_cost - 1 if judged.stable else np.inf


def gap_or_refusal(fit: flyball.Job, method: str, seed: int) -> float:
    try:
        return gap(client.run("lqr", model=fit, method=method, seed=seed, **WEIGHTS))
    except flyball.FlyballError as error:
        if error.code != "not_certifiable":
            raise
        return np.inf


def trial(rollouts: int, seed: int) -> list[float]:
    log = client.job("simulate", model=PLANT, steps=6, trajectories=rollouts, seed=seed)
    fit = client.job("identify", dataset=log.dataset, seed=seed, **COLUMNS)
    gaps = [gap_or_refusal(fit, method, seed) for method in METHODS]
    for stored in (fit, log, client.get(flyball.Dataset, log.dataset)):
        stored.delete()
    return gaps


def compare_methods(trials: int) -> None:
    print("Share of trials that give a stabilising gain, and median cost over the optimum")
    print("rollouts" + "".join(f"{method:>18}" for method in METHODS))
    for rollouts in (10, 20, 60, 200):
        gaps = np.array([trial(rollouts, seed) for seed in range(trials)])
        cells = [f"{np.isfinite(column).mean():10.0%}{1 + np.median(column):8.2f}" for column in gaps.T]
        print(f"{rollouts:8}" + "".join(cells))


def compare_rates() -> None:
    directions = {
        name: M / np.linalg.norm(M, 2)
        for name, M in zip("AB", np.random.default_rng(1).normal(size=(2, 3, 3)), strict=True)
    }
    optimum = client.run("lqr", model=PLANT, **WEIGHTS).cost
    errors, gaps = [1e-3, 1e-4, 1e-5], []
    print("\nCost above the optimum\n   error          ce  robust bound  robust cost")
    for error in errors:
        model = {name: PLANT[name] + error * directions[name] for name in "AB"}
        robust = client.run("lqr", model=model, uncertainty={"eps_A": error, "eps_B": error}, **WEIGHTS)
        nominal = client.run("lqr", model=model, **WEIGHTS)
        gaps.append([gap(nominal), robust.certificate.cost_bound / optimum - 1, gap(robust)])
        print(f"{error:8.0e}" + "".join(f"{value:13.2e}" for value in gaps[-1]))
    print("   slope" + "".join(f"{slope:13.2f}" for slope in np.polyfit(np.log(errors), np.log(gaps), 1)[0]))


if __name__ == "__main__":
    compare_methods(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
    compare_rates()

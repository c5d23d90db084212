"""Sweeps: a grid times seeds as child jobs."""

import numpy as np
import pytest
from support.jobs import ENDLESS, eventually, market_simulation

TRAINING = {"type": "ars", "params": {"env": {"task": "cartpole"}, "iterations": 6}}


def test_a_sweep_reports_what_its_runs_found(daemon):
    grid = {"step_size": [1e-4, 0.1], "directions": [8, 16]}
    sweep = daemon.job("sweep", job=TRAINING, grid=grid, seeds=5, threshold=300)
    result = sweep["result"]
    assert [tuple(point["params"].values()) for point in result["points"]] == [
        (1e-4, 8),
        (1e-4, 16),
        (0.1, 8),
        (0.1, 16),
    ]
    for point in result["points"]:
        runs = [daemon.get(f"/v1/jobs/{job}") for job in point["jobs"]]
        returns = np.array([run["result"]["return"] for run in runs])
        assert [run["seed"] for run in runs] == result["seeds"] and {run["parent"] for run in runs} == {sweep["id"]}
        assert [point["score"][key] for key in ("p10", "median", "p90")] == pytest.approx(
            np.percentile(returns, [10, 50, 90])
        )
        assert point["success_rate"] == np.mean(returns >= 300)
        assert point["samples"] == sum(run["result"]["steps"] for run in runs)
        finals = [[value for value in run["result"]["curve"]["return"] if value is not None][-1] for run in runs]
        assert point["curve"]["return"]["median"][-1] == pytest.approx(np.median(finals))
    assert result["best"] == np.argmax([point["score"]["median"] for point in result["points"]])
    assert result["samples"] == sum(point["samples"] for point in result["points"])
    alone = daemon.run("ars", seed=result["seeds"][-1], **TRAINING["params"], **point["params"])
    assert alone["policy"] == runs[-1]["result"]["policy"]

    daemon.ok("DELETE", f"/v1/jobs/{sweep['id']}")
    assert daemon.call("GET", f"/v1/jobs/{runs[0]['id']}").status == 404


def test_a_failed_run_counts_as_the_worst(daemon):
    job = {"type": "lqr", "params": {"model": {"A": [[2]]}}}
    grid = {"model.B": [[0], [0.5], [1]]}
    result = daemon.job("sweep", job=job, grid=grid, seeds=[7], score="cost", lower_is_better=True, threshold=5)[
        "result"
    ]
    assert [point["success_rate"] for point in result["points"]] == [0, 0, 1]
    assert result["points"][0]["error"]["code"] == "not_stabilizable" and result["points"][0]["score"]["median"] is None
    assert result["best_params"] == {"model.B": [1]}


@pytest.mark.parametrize(
    "params, status, field",
    [
        ({"grid": {"step_size": [0.1, -1]}}, 422, "params.grid.step_size"),
        ({"grid": {"stepsize": [0.1]}}, 422, "params.grid.stepsize"),
        ({"grid": {"step_size": []}}, 422, "params.grid.step_size"),
        ({"grid": {"iterations.deep": [1]}}, 422, "params.grid.iterations.deep"),
        ({"grid": {"noise": [0.1] * 101}, "seeds": 100}, 413, "params.grid"),
        ({"grid": {"env." * 100 + "task": [1]}}, 422, "params.grid"),
        ({"grid": {"env.task": ["x" * 30_000], "noise": [0.1] * 1000}}, 413, "params.job.params"),
        ({"seeds": [1, "2"]}, 422, "params.seeds"),
        ({"score": "retrun", "lower_is_better": False}, 422, "params.score"),
        ({"score": "episodes"}, 422, "params.lower_is_better"),
        ({"job": {"type": "sweep"}}, 422, "params.job.type"),
    ],
)
def test_a_mistake_anywhere_refuses_the_whole_sweep(daemon, params, status, field):
    assert daemon.refusal("sweep", status, **{"job": TRAINING} | params)["field"] == field


@pytest.mark.concurrent
def test_cancelling_a_sweep_cancels_its_runs_and_it_holds_no_worker(start_daemon):
    daemon = start_daemon("--workers", 1)
    sweep = daemon.submit("sweep", job={key: ENDLESS[key] for key in ("type", "params")}, seeds=5)
    first = eventually(lambda: daemon.get(f"/v1/jobs?parent={sweep}&status=running")["items"])[0]["id"]
    later = daemon.post("/v1/jobs", ENDLESS)["id"]
    daemon.post(f"/v1/jobs/{first}/cancel", None)
    assert daemon.call("DELETE", f"/v1/jobs/{first}").status == 409
    eventually(lambda: daemon.get(f"/v1/jobs/{later}")["status"] == "running")
    assert daemon.get(f"/v1/jobs/{sweep}")["progress"] == pytest.approx(0.2)
    for job in (sweep, later):
        assert daemon.post(f"/v1/jobs/{job}/cancel", None)["status"] == "cancelled"
    assert [run["status"] for run in daemon.get(f"/v1/jobs?parent={sweep}")["items"]] == ["cancelled"] * 5


@pytest.mark.concurrent
def test_a_sweep_survives_kills_with_the_same_result(start_daemon):
    daemon, simulation = start_daemon(), market_simulation(4000)
    params = {"job": {"type": "matching", "params": simulation["params"]}, "grid": {"noise_std": [1, 2]}, "seeds": 20}
    sweep = daemon.submit("sweep", **params)
    for _ in range(3):
        daemon.get(f"/v1/jobs/{sweep}?wait=0.02")
        daemon.crash_and_restart()
    results = [daemon.finished(sweep)["result"], daemon.job("sweep", **params)["result"]]
    killed, steady = ([point | {"jobs": None} for point in result["points"]] for result in results)
    assert killed == steady and steady[0]["failed"] == 0

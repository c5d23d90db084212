"""One of everything that can be plotted."""

import numpy as np

from support.daemon import ROOT

CART = {"A": [[1, 0.1], [0, 1]], "B": [0.005, 0.1], "dt": 0.1, "states": ["position", "speed"], "inputs": ["force"]}
DAMPED = {"A": [[0.9, 0.3], [-0.2, 0.8]], "B": [[0.1, 0], [0.2, 0.3]], "W": 0.01}
PENDULUM = {
    "states": ["speed", "angle"],
    "inputs": ["torque"],
    "features": ["speed", "sin(angle)", "torque"],
    "increment": True,
    "coefficients": [[-0.05, -0.49, 0.05], [0.05, 0, 0]],
    "W": 1e-4,
    "input_limits": {"min": -2, "max": 2},
}


def play_market(daemon, rng, agents, arms, rounds):
    """A market that has been rewarded for that many rounds, and its last round."""
    people = {"agents": [{"id": name} for name in agents], "arms": [{"id": name} for name in arms]}
    market = daemon.post("/v1/markets", people | {"seed": 1})["id"]
    means = {(agent, arm): rng.random() for agent in agents for arm in arms}
    played = None
    for _ in range(rounds):
        played = daemon.post(f"/v1/markets/{market}/rounds", {})
        rewards = [
            {"match": match["id"], "reward": means[match["agent"], match["arm"]] + 0.1 * rng.normal()}
            for match in played["matches"]
        ]
        daemon.post(f"/v1/markets/{market}/rewards", {"rewards": rewards})
    return market, played


def gallery(daemon):
    """{name: path}. A name starts with the job's type."""
    rng = np.random.default_rng(5)
    heater = daemon.post("/v1/datasets", (ROOT / "examples/heater.csv").read_bytes())["id"]
    jobs = {}

    def add(name, **params):
        jobs[name] = daemon.job(name.split("-")[0], **params)
        return jobs[name]["id"]

    fit = add("identify", dataset=heater, time="time", inputs="power", outputs="temperature")
    add("predict", model=fit, dataset=heater, rows=[1000, 1400], steps_ahead=5)
    add("lqr", model=fit, setpoint={"temperature": 50})
    add("simulate", model=DAMPED, steps=60, trajectories=3)
    log = {"dataset": jobs["simulate"]["result"]["dataset"], "trajectory": "trajectory"}
    states = add("identify-states", **log, states=["x1", "x2"], inputs=["u1", "u2"])
    add("lqr-states", model=states)
    add("lqr-horizon", model=CART, horizon=60)
    add("riccati", A=CART["A"], B=CART["B"])
    add("evaluate", model=CART, K=[[3, 1]], uncertainty={"eps_A": 0.004, "eps_B": 0.005})
    add("evaluate-unstable", model=CART, K=[[3, -0.5]])
    add("plan", model=DAMPED, target_error=0.02)
    add("policy_gradient", model=CART, method="natural")
    add("adaptive", model=DAMPED, horizon=500, trials=8)
    add("explore", **PENDULUM, steps=120)
    log = {"dataset": jobs["explore"]["result"]["dataset"]}
    add("identify-features", **log, **{key: PENDULUM[key] for key in ("states", "inputs", "features", "increment")})
    add("rollout", env={"task": "cartpole"}, policy=add("ars", env={"task": "cartpole"}, target_return=490))
    search = {"type": "ars", "params": {"env": {"task": "pendulum"}, "iterations": 8}}
    add("sweep", job=search, grid={"step_size": [0.005, 0.1], "noise": [0.02, 0.1]}, seeds=3)
    add("stable_matching", agent_utilities=rng.random((60, 20)), arm_utilities=rng.random((20, 60)), capacities=3)
    add("matching", means=rng.random((3, 4)), arm_rankings=[[0, 1, 2], [1, 0, 2], [2, 1, 0], [0, 2, 1]], horizon=600)
    market, _ = play_market(daemon, rng, ["ann", "bo", "cy", "di"], ["north", "south", "east", "west", "port"], 30)
    paths = {name: f"/v1/jobs/{job['id']}" for name, job in jobs.items()}
    return paths | {"dataset": f"/v1/datasets/{heater}", "market": f"/v1/markets/{market}"}

"""Ask and tell, against Algorithm 1 recomputed from the policies that were handed out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest


def create(daemon, seed=1, **params):
    body = {"type": "ars", "seed": seed, "params": {"observations": 3, "actions": 2, "directions": 4} | params}
    return "/v1/learners/" + daemon.post("/v1/learners", body)["id"]


def statistics(observations):
    return {"count": len(observations), "mean": observations.mean(0), "variance": observations.var(0)}


def only(returns, positions):
    return [value if i in positions else None for i, value in enumerate(returns)]


@pytest.mark.parametrize(("variant", "top"), [("BRS", 4), ("V1", 4), ("V1-t", 2), ("V2", 4), ("V2-t", 3)])
def test_updates_are_those_of_the_paper(daemon, rng, variant, top):
    path = create(daemon, variant=variant, top=top, step_size=0.1, noise=0.05)
    M, seen = np.zeros((2, 3)), np.empty((0, 3))
    for batch in range(3):
        tried = np.array([policy["M"] for policy in daemon.post(path + "/ask", {})["policies"]])
        np.testing.assert_allclose((tried[::2] + tried[1::2]) / 2, [M] * 4, atol=1e-12)
        returns, body = rng.normal(5, 3, (4, 2)), {"batch": batch}
        if variant.startswith("V2"):
            observations = rng.normal([1, -50, 0], [1, 10, 0.01], (20 + batch, 3))
            body["statistics"], seen = statistics(observations), np.vstack([seen, observations])
        assert daemon.post(path + "/tell", body | {"returns": returns.ravel()})["updated"]

        best = np.argsort(-returns.max(1))[:top]
        step = np.tensordot(returns[best] @ [1, -1], (tried[::2] - M)[best] / 0.05, 1)
        M = M + 0.1 / top / (1 if variant == "BRS" else returns[best].std()) * step
        policy = daemon.get(path)["policy"]
        np.testing.assert_allclose(policy["M"], M, atol=1e-12)
        expected = (seen.mean(0), seen.std(0)) if len(seen) else ([0] * 3, [1] * 3)
        np.testing.assert_allclose((policy["mean"], policy["std"]), expected)


@pytest.mark.parametrize("variant", ["BRS", "V1", "V1-t"])
def test_equal_and_huge_returns_do_no_harm(daemon, variant):
    path = create(daemon, variant=variant, step_size=10)
    for batch, value in enumerate([0, 0.1, -1e308]):
        daemon.post(path + "/tell", {"batch": batch, "returns": [value] * 8})
        assert not np.any(daemon.get(path)["policy"]["M"])
    daemon.post(path + "/tell", {"batch": 3, "returns": [1.7e308, -1.7e308] * 4})
    assert np.isfinite(np.array(daemon.get(path)["policy"]["M"], float)).all()


def test_a_constant_observation_is_ignored(daemon, rng):
    path = create(daemon, variant="V2", action_limits={"min": -1, "max": [1, None]})
    told = {"count": 10, "mean": [0, 9.81, 0], "variance": [4, 0, 1]}
    daemon.post(path + "/tell", {"batch": 0, "returns": rng.normal(size=8), "statistics": told})
    for policy in [daemon.get(path)["policy"], *daemon.post(path + "/ask", {})["policies"]]:
        assert policy["std"] == [2, 1, 1] and np.any(policy["M"], axis=0).tolist() == [True, False, True]
        assert policy["action_limits"] == {"min": [-1, -1], "max": [1, None]}


def test_parts_repeats_and_a_crash_change_nothing(start_daemon, rng):
    daemon = start_daemon()
    whole, parts = (create(daemon, variant="V2-t") for _ in range(2))
    returns, observations = rng.normal(size=8).tolist(), rng.normal(size=(30, 3))
    daemon.post(whole + "/tell", {"batch": 0, "returns": returns, "statistics": statistics(observations)})

    asked = daemon.post(parts + "/ask", {})
    first = {"batch": 0, "returns": only(returns, {0, 3, 4}), "statistics": statistics(observations[:10])}
    assert daemon.post(parts + "/tell", first)["pending"] == [1, 2, 5, 6, 7]
    daemon.crash_and_restart()
    assert daemon.post(parts + "/ask", {}) == asked | {"pending": [1, 2, 5, 6, 7]}
    assert daemon.post(parts + "/tell", first)["duplicates"] == 3
    rest = {"batch": 0, "returns": only(returns, {1, 2, 5, 6, 7}), "statistics": statistics(observations[10:])}
    assert daemon.post(parts + "/tell", rest)["batch"] == 1
    late = daemon.post(parts + "/tell", rest)
    assert (late["accepted"], late["duplicates"], late["updated"]) == (0, 5, False)

    expected, found = daemon.get(whole)["policy"], daemon.get(parts)["policy"]
    assert (found["M"], found["count"]) == (expected["M"], 30)
    np.testing.assert_allclose([found["mean"], found["std"]], [expected["mean"], expected["std"]])


@pytest.mark.concurrent
def test_several_workers_tell_at_once(daemon, rng):
    alone, shared, returns = create(daemon), create(daemon), rng.normal(size=8).tolist()
    daemon.post(alone + "/tell", {"batch": 0, "returns": returns})
    with ThreadPoolExecutor(4) as pool:
        bodies = [{"batch": 0, "returns": only(returns, {i})} for i in range(8)]
        replies = list(pool.map(lambda body: daemon.post(shared + "/tell", body), bodies))
    assert sum(reply["updated"] for reply in replies) == 1
    assert daemon.get(shared)["policy"] == daemon.get(alone)["policy"]


def test_a_bad_tell_is_refused_whole(daemon):
    path, fine = create(daemon, variant="V2"), {"count": 1, "mean": 0, "variance": 1}
    daemon.post(path + "/tell", {"batch": 0, "returns": only([1] * 8, {7}), "statistics": fine})
    for change, status, field in [
        ({"statistics": None}, 422, "statistics"),
        ({"statistics": fine | {"variance": -1}}, 422, "statistics.variance"),
        ({"returns": [1] * 7}, 422, "returns"),
        ({"returns": [1, "2"] * 4}, 422, "returns[1]"),
        ({"returns": [2] * 8}, 409, "returns[7]"),
        ({"batch": 1}, 409, "batch"),
    ]:
        reply = daemon.call("POST", path + "/tell", {"batch": 0, "returns": [1] * 8, "statistics": fine} | change)
        assert (reply.status, reply.json["field"]) == (status, field)
    assert daemon.get(path)["pending"] == list(range(7))


def test_a_learner_goes_on_from_a_job(daemon):
    job = daemon.job("ars", env={"task": "pendulum"}, iterations=10)
    path = create(daemon, observations=4, actions=1, variant="V2-t", policy=job["id"])
    assert daemon.get(path)["policy"] == job["result"]["policy"]

from collections import Counter

import numpy as np
import pytest
from support.markets import deferred_acceptance, some


def as_params(agents, arms, capacity=None):
    return {
        "agents": [{"id": agent, "prefers": ranking} for agent, ranking in agents.items()],
        "arms": [{"id": arm, "prefers": r, "capacity": capacity[arm] if capacity else 1} for arm, r in arms.items()],
    }


def test_lists_agree_with_the_textbook(daemon, rng):
    for _ in range(100):
        names = [f"p{i}" for i in range(rng.integers(0, 12))], [f"a{j}" for j in range(rng.integers(0, 8))]
        agents = {agent: some(rng, names[1]) for agent in names[0]}
        arms = {arm: some(rng, names[0]) for arm in names[1]}
        capacity = {arm: int(rng.integers(0, 4)) for arm in arms}
        result = daemon.run("stable_matching", **as_params(agents, arms, capacity))
        expected = deferred_acceptance(agents, arms, capacity)
        assert result["matching"] == expected
        places = Counter(agents[agent].index(arm) for agent, arm in expected.items() if arm)
        seats = Counter(arms[arm].index(agent) for agent, arm in expected.items() if arm)
        for side, counts in ("agents", places), ("arms", seats):
            assert result["ranks"][side] == [counts[k] for k in range(max(counts, default=-1) + 1)]


@pytest.mark.parametrize("taste", [0.02, 100])
@pytest.mark.parametrize("side", ["agents", "arms"])
def test_utilities_agree_with_the_textbook(daemon, rng, taste, side):
    own, theirs = (rng.random(cols) + taste * rng.random((rows, cols)) for rows, cols in ((130, 150), (150, 130)))
    found = daemon.run("stable_matching", agent_utilities=own, arm_utilities=theirs, optimal=side)["assignment"]
    lists = [dict(enumerate(np.argsort(-matrix).tolist())) for matrix in (own, theirs)]
    if side == "agents":
        assert found == list(deferred_acceptance(*lists, [1] * 150).values())
    else:
        by_arm = deferred_acceptance(*lists[::-1], [1] * 130)
        assert [by_arm[arm] for arm in found] == list(range(130))


def test_ties_go_by_a_seeded_lottery(daemon):
    params = as_params({agent: ["x"] for agent in "abc"}, {"x": [["a", "b"], "c"]})
    draws = [daemon.run("stable_matching", seed=seed, **params)["matching"] for seed in range(60)]
    winners = Counter(agent for matching in draws for agent, arm in matching.items() if arm)
    assert set(winners) == {"a", "b"} and min(winners.values()) >= 15
    assert daemon.run("stable_matching", seed=7, **params)["matching"] == draws[7]


def test_the_audit_finds_exactly_the_blocking_pairs(daemon, rng):
    for _ in range(30):
        own, theirs = rng.integers(0, 5, (9, 4)), rng.integers(0, 5, (4, 9))
        given = [None if arm > 3 else arm for arm in rng.permutation([0, 0, 1, 2, 2, 3, 4, 4, 4]).tolist()]
        acceptable = np.minimum(own, theirs.T) >= 1
        kept = [arm if arm is not None and acceptable[i, arm] else None for i, arm in enumerate(given)]
        bars = [sorted([theirs[j, i] for i in range(9) if kept[i] == j] + [0, 0])[-2] for j in range(4)]
        blocking = [
            {"agent": i, "arm": j}
            for i, j in np.argwhere(acceptable).tolist()
            if (kept[i] is None or own[i, j] > own[i, kept[i]]) and theirs[j, i] > bars[j]
        ]
        params = {"agent_utilities": own, "arm_utilities": theirs, "capacities": 2, "min_utility": 1}
        result = daemon.run("stable_matching", **params, assignment=given)
        assert (result["blocking_pairs"], result["blocking_count"]) == (blocking, len(blocking))
        assert [pair["agent"] for pair in result["unacceptable_pairs"]] == [i for i in range(9) if kept[i] != given[i]]
        assert daemon.run("stable_matching", **params, assignment=result["assignment"])["stable"]


PAIR = as_params({"ann": ["x", "y"], "bo": ["x"]}, {"x": ["ann", "bo"], "y": ["ann", "bo"]})


def test_the_audit_of_named_participants(daemon):
    result = daemon.run("stable_matching", **PAIR, matching={"ann": "y", "bo": "x"})
    assert (result["stable"], result["blocking_pairs"]) == (False, [{"agent": "ann", "arm": "x"}])
    result = daemon.run("stable_matching", **PAIR, matching={"ann": "x", "bo": "y"})
    assert (result["stable"], result["unacceptable_pairs"]) == (False, [{"agent": "bo", "arm": "y"}])


@pytest.mark.parametrize(
    ("params", "field", "named"),
    [
        (as_params({"ann": ["z"]}, {"x": []}), "agents[0].prefers", '"z"'),
        (as_params({"ann": []}, {"x": ["ann", ["ann"]]}), "arms[0].prefers", '"ann" twice'),
        (as_params({"ann": [3]}, {"x": []}), "agents[0].prefers", "as text"),
        (PAIR | {"agents": PAIR["agents"] * 2}, "agents[2].id", '"ann"'),
        (PAIR | {"matching": {"ann": "x", "bo": "x"}}, "matching", "capacity of 1"),
        (PAIR | {"matching": {"cy": "x"}}, "matching", '"cy"'),
        (PAIR | {"capacities": 2}, "capacities", "lists"),
        ({"agent_utilities": [[1, 2]], "arm_utilities": [[1, 2]]}, "arm_utilities", "2 x 1"),
        ({"agent_utilities": [[1]], "arm_utilities": [[1]], "capacities": [1, 1]}, "capacities", "per arm"),
        ({"agent_utilities": [[1]], "arm_utilities": [[1]], "assignment": [1]}, "assignment", "0 to 0"),
        ({}, "agents", "required"),
    ],
)
def test_mistakes_are_named(daemon, params, field, named):
    problem = daemon.refusal("stable_matching", **params)
    assert problem["field"] == "params." + field and named in problem["detail"]

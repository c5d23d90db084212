import math
import subprocess
import sys

import numpy as np
import pytest
from support.daemon import ROOT, SANITIZER
from support.markets import Market, deferred_acceptance

# Example 5.2.4, and the same with the third agent's near tie reversed.
TRAP = {"means": [[2, 1, 0], [1, 2, 0], [1, 0, 1.05]], "arm_rankings": [[1, 2, 0], [0, 1, 2], [2, 0, 1]]}
MIRROR = TRAP | {"means": [[2, 1, 0], [1, 2, 0], [1, 0, 0.95]]}
slow = pytest.mark.skipif(bool(SANITIZER), reason="statistics of code that the other tests cover")


def ranked(n, gap=0.1):
    return {"means": np.tile(gap * np.arange(n, 0, -1), (n, 1)), "arm_rankings": np.tile(np.arange(n), (n, 1))}


def textbook_ucb(rng, means, arm_rankings, capacities, horizon):
    """What each agent earns in one trial of Algorithm 5, with Bernoulli rewards."""
    counts, sums = np.zeros((2, *means.shape))
    for t in range(1, horizon + 1):
        with np.errstate(all="ignore"):
            bounds = np.where(counts > 0, sums / counts + 0.5 * np.sqrt(1.5 * np.log(t) / counts), np.inf)
        rankings = dict(enumerate(np.argsort(-bounds, kind="stable").tolist()))
        for agent, arm in deferred_acceptance(rankings, dict(enumerate(arm_rankings)), capacities).items():
            if arm is not None:
                counts[agent, arm] += 1
                sums[agent, arm] += rng.random() < means[agent, arm]
    return (counts * means).sum(1)


def test_ucb_follows_the_textbook_round_for_round(daemon, rng):
    """Means of 0 and 1 make Bernoulli rewards certain, so the two must agree exactly."""
    for _ in range(12):
        agents, arms = rng.integers(2, 8, 2)
        means = rng.integers(0, 2, (agents, arms))
        rankings = [rng.permutation(agents)[: rng.integers(agents - 1, agents + 1)].tolist() for _ in range(arms)]
        market = {"means": means, "arm_rankings": rankings, "capacities": rng.integers(0, 3, arms)}
        result = daemon.run("matching", **market, rewards="bernoulli", horizon=150, trials=1)
        earned = textbook_ucb(rng, **market, horizon=150)
        for side in "optimal", "pessimal":
            due = [0 if arm is None else means[i, arm] for i, arm in enumerate(result["stable_matchings"][side])]
            assert result["regret"][side] == (150 * np.array(due) - earned).tolist()


def test_explore_then_commit_has_its_closed_form(daemon):
    """One agent commits to the worse of two arms with probability Phi(-gap sqrt(h / 2) / noise)."""
    params = {"means": [[1, 0]], "arm_rankings": [[0], [0]], "algorithm": "etc", "noise_std": 2}
    result = daemon.run("matching", **params, h=8, horizon=116, trials=4000)
    wrong = math.erfc(1 / math.sqrt(2)) / 2
    assert result["regret"]["optimal"] == [pytest.approx(8 + 100 * wrong, abs=2)]
    assert result["stable_share"] == pytest.approx((8 + 100 * (1 - wrong)) / 116, abs=0.02)
    assert result["bound"]["optimal"] == [pytest.approx(8 + 100 * 2 * math.exp(-8 / 16))]
    curve = result["curve"]
    assert (curve["round"][-1], curve["optimal"][0]["p10"][-1], curve["optimal"][0]["p90"][-1]) == (116, 8, 108)


def test_exploration_shares_out_scarce_seats(daemon):
    means = np.array([[1, 10], [2, 20], [3, 30], [4, 40], [5, 50]])
    params = {"means": means, "arm_rankings": [list(range(5))] * 2, "capacities": [2, 1], "algorithm": "etc"}
    result = daemon.run("matching", **params, h=3, horizon=15, trials=1)
    assert result["regret"]["optimal"] == (15 * np.array([10, 2, 3, 0, 0]) - 3 * means @ [2, 1]).tolist()
    assert result["bound"] == {"reason": "more_agents_than_arms"}


def test_the_bounds_are_the_thesis_s_and_hold(daemon):
    market, n = ranked(3, gap=1), 3000
    etc = daemon.run("matching", **market, algorithm="etc", horizon=n, trials=50)
    assert etc["h"] == math.ceil(4 * math.log(1 + n * 3 / 4))
    assert np.all(np.array(etc["regret"]["optimal"]) <= etc["bound"]["optimal"])
    ucb = daemon.run("matching", **market, horizon=n, trials=20)
    assert ucb["bound"]["pessimal"] == pytest.approx(np.array([2, 1, 0]) * (6 * 27 + 12 * 9 * math.log(n)))
    assert np.all(np.array(ucb["regret"]["pessimal"]) <= ucb["bound"]["pessimal"])


@pytest.mark.parametrize("algorithm", ["ucb", "thompson", "pooled", "etc"])
@pytest.mark.parametrize("rewards", ["gaussian", "bernoulli"])
def test_every_policy_settles(daemon, algorithm, rewards):
    market = ranked(3, gap=0.3) | {"rewards": rewards} | ({"noise_std": 0.4} if rewards == "gaussian" else {})
    result = daemon.run("matching", **market, algorithm=algorithm, horizon=3000, trials=8)
    assert result["stable_share"] > 0.85 and result["worst_regret"] < 100


@pytest.mark.concurrent
def test_a_seed_gives_the_same_bits_at_any_worker_count(daemon, start_daemon):
    params = TRAP | {"algorithm": "pooled", "horizon": 300, "trials": 9}
    assert daemon.run("matching", **params) == start_daemon("--workers", 1).run("matching", **params)


@slow
def test_pooled_leaves_the_trap_and_stays_stable_in_its_mirror(daemon):
    def run(market, algorithm, trials):
        return daemon.run("matching", **market, algorithm=algorithm, horizon=10000, trials=trials)

    ucb = run(TRAP, "ucb", 20)
    assert ucb["worst_regret"] > 9000 and max(ucb["regret"]["pessimal"]) < 100
    assert run(TRAP, "pooled", 60)["worst_regret"] < 0.55 * ucb["worst_regret"]
    assert run(MIRROR, "pooled", 60)["stable_share"] > 0.8
    assert run(ranked(10), "pooled", 4)["worst_regret"] < 0.5 * run(ranked(10), "ucb", 4)["worst_regret"]


def test_misreporting_gains_little_and_can_cost_much(daemon):
    """Section 5.2.3: the best lie saves only what learning would have cost."""
    params = ranked(3, gap=1) | {"horizon": 2000, "trials": 10}
    honest = daemon.run("matching", **params)["regret"]["optimal"][1]
    knowing = daemon.run("matching", **params, misreport={"agent": 1, "ranking": [0, 1, 2]})
    assert knowing["misreport"]["honest_regret"] == honest and 0 < knowing["misreport"]["gain"] < 60
    greedy = daemon.run("matching", **params, misreport={"agent": 1, "ranking": [0]})
    assert greedy["misreport"]["gain"] < -3000


@pytest.mark.parametrize("policy", [{"algorithm": "ucb"}, {"algorithm": "etc", "h": 2}])
def test_a_live_market_plays_as_the_simulator_does(daemon, rng, policy):
    """With one agent there is no contest, so the lottery for ties cannot change what is earned."""
    means = rng.permutation(5)
    simulated = daemon.run("matching", means=[means], arm_rankings=[[0]] * 5, noise_std=0, horizon=14, **policy)
    market = Market(daemon, ["a"], list("01234"), noise_std=0, unseen="first", **policy)
    arms = [market.play(lambda _, arm: int(means[int(arm)]))["matches"][0]["arm"] for _ in range(14)]
    assert simulated["regret"]["optimal"] == [pytest.approx(sum(4 - means[int(arm)] for arm in arms))]


@slow
def test_the_example_draws_the_three_figures(daemon, tmp_path):
    command = [sys.executable, ROOT / "examples/matching_figures.py", "--url", daemon.url, tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [path.name for path in sorted(tmp_path.iterdir())] == [f"figure-5.{k}.svg" for k in (1, 2, 3)]
    assert printed.count("Figure") == 3


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"arm_rankings": [[0], [1]]}, "arm_rankings"),
        ({"arm_rankings": [[0], [3], [1]]}, "arm_rankings[1]"),
        ({"arm_rankings": [[0], [1], [2, 2]]}, "arm_rankings[2]"),
        ({"h": 3}, "h"),
        ({"rewards": "bernoulli"}, "means"),
        ({"rewards": "bernoulli", "noise_std": 1}, "noise_std"),
        ({"misreport": {"agent": 3, "ranking": [0]}}, "misreport.agent"),
        ({"misreport": {"agent": 0, "ranking": [-1]}}, "misreport.ranking"),
    ],
)
def test_mistakes_are_named(daemon, change, field):
    assert daemon.refusal("matching", **TRAP | change)["field"] == "params." + field

import math
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import stats
from support.daemon import ROOT, SANITIZER
from support.markets import Market, deferred_acceptance, members, pairs, reasons, some

slow = pytest.mark.skipif(bool(SANITIZER), reason="statistics of code that the other tests cover")


def history(means, **fields):
    return [{"agent": a, "arm": b, "reward": mean, **fields} for a, row in means.items() for b, mean in row.items()]


def refused(market, method, call, body, status):
    """The problem document of a call that must change nothing."""
    before = market.get("export")
    reply = market.daemon.call(method, market.path(*call.split("/")), body)
    assert reply.status == status, reply.body
    assert market.get("export") == before
    return reply.json


def test_stated_rankings_give_the_textbook_matching_as_the_market_changes(daemon, rng):
    market, agents, arms, capacity = Market(daemon, [], []), {}, {}, {}
    for turn in range(80):
        agent, arm = f"p{rng.integers(9)}", f"a{rng.integers(6)}"
        agents[agent] = some(rng, arms)
        market.put("agents", agent, prefers=agents[agent])
        arms[arm], capacity[arm] = some(rng, agents), int(rng.integers(3))
        market.put("arms", arm, prefers=arms[arm], capacity=capacity[arm])
        if turn % 4 == 3:
            side, own, other = ("agents", agents, arms) if turn % 8 == 3 else ("arms", arms, agents)
            gone = str(rng.choice(list(own)))
            market.delete(side, gone)
            del own[gone]
            other.update({member: [each for each in ranking if each != gone] for member, ranking in other.items()})

        present, open_arms = some(rng, agents), some(rng, arms)
        rankings, candidates = ({a: some(rng, arms) for a in some(rng, agents, 0.3)} for _ in range(2))
        forbid = {a: some(rng, arms, 0.2) for a in agents}
        played = market.play(agents=present, arms=open_arms, rankings=rankings, candidates=candidates, forbid=forbid)
        allowed = {a: set(open_arms) & set(candidates.get(a, arms)) - set(forbid[a]) for a in present}
        lists = {a: [arm for arm in rankings.get(a, agents[a]) if arm in allowed[a]] for a in present}
        assert dict.fromkeys(reasons(played)) | pairs(played) == deferred_acceptance(lists, arms, capacity)


def test_learned_scores_give_the_textbook_matching(daemon, rng):
    """Without noise a seen pair scores its mean. Unseen arms here differ by what a last agent saw of them."""
    for _ in range(6):
        agents, arms = [f"p{i}" for i in range(8)], [f"a{j}" for j in range(7)]
        means = {agent: {arm: rng.normal() for arm in some(rng, arms, 0.5)} for agent in agents}
        means["scout"] = {arm: rng.normal() for arm in arms}
        by_score, listed = some(rng, agents, 1), {arm: some(rng, agents) for arm in some(rng, arms, 0.5)}
        sides = [{"id": a, "score": -by_score.index(a)} for a in agents] + [{"id": "scout", "paused": True}]
        offered = [{"id": arm, "prefers": listed.get(arm), "unlisted": "last"} for arm in arms]
        settings = {"algorithm": "etc", "h": 1, "round": 100, "history": history(means)}
        market = Market(daemon, sides, offered, **settings)
        scores = {agent: {} for agent in agents}
        for shift in range(8):
            turns = {agent: [arms[(i + shift) % 8]] for i, agent in enumerate(agents) if (i + shift) % 8 < 7}
            played = market.play(agents=list(turns), candidates=turns)
            for agent, arm in pairs(played).items():
                scores[agent][arm] = market.why(played, agent)["score"]
        assert all(scores[agent][arm] == mean for agent in agents for arm, mean in means[agent].items())
        lists = {agent: sorted(arms, key=scores[agent].get, reverse=True) for agent in agents}
        ranked = {arm: list(dict.fromkeys(listed.get(arm, []) + by_score)) for arm in arms}
        expected = deferred_acceptance(lists, ranked, dict.fromkeys(arms, 1))
        assert dict.fromkeys(agents) | pairs(market.play()) == expected


def test_long_rankings_stay_right_as_agents_come_and_go(daemon, rng):
    """Every agent ranks these untried arms by what one paused scout saw of them."""
    agents, arms = [f"p{i}" for i in range(300)], [f"a{j}" for j in range(40)]
    rankings = {arm: some(rng, agents, 0.95) for arm in arms}
    offered = [{"id": arm, "prefers": rankings[arm], "capacity": 7, "unlisted": "last"} for arm in arms]
    sides = [{"id": a, "score": -k} for k, a in enumerate(agents)] + [{"id": "scout", "paused": True}]
    market = Market(daemon, sides, offered, history=history({"scout": {arm: -j for j, arm in enumerate(arms)}}))
    for k in range(3):
        market.delete("agents", agents.pop(10 * k))
        agents.append(market.put("agents", f"new{k}", score=-1000 - k)["id"])
    ranked = {arm: list(dict.fromkeys([a for a in rankings[arm] if a in agents] + agents)) for arm in arms}
    expected = deferred_acceptance(dict.fromkeys(agents, arms), ranked, dict.fromkeys(arms, 7))
    assert dict.fromkeys(agents) | pairs(market.play()) == expected


def test_rewards_come_late_twice_or_never(daemon):
    market = Market(daemon, ["ann"], ["x"])
    first, _, third = (market.play()["matches"][0]["id"] for _ in range(3))
    report = [{"match": third, "reward": 4}, {"match": third, "reward": 4.0}, {"match": first, "reward": -2}]
    assert market.post("rewards", rewards=report) == {"accepted": 2, "duplicates": 1}
    assert market.post("rewards", rewards=report) == {"accepted": 0, "duplicates": 3}
    assert market.post("rewards", rewards=[report[0] | {"arm_reward": 1}]) == {"accepted": 1, "duplicates": 0}
    assert [(arm["count"], arm["mean"]) for arm in market.get("agents", "ann")["arms"]] == [(2, 1)]
    assert (market.get()["rewards"], market.get()["arm_rewards"]) == (2, 1)


def test_a_reward_is_remembered_however_many_rounds_follow(daemon):
    """These rounds write more pages of matches than stay in memory."""
    ids = [str(k) for k in range(640)]
    market = Market(daemon, [{"id": k} for k in ids], [{"id": "all", "capacity": len(ids)}])
    batches = []
    for _ in range(40):
        batches.append({"rewards": [{"match": match["id"], "reward": 1} for match in market.play()["matches"][::32]]})
        assert daemon.post(market.path("rewards"), batches[-1]) == {"accepted": 20, "duplicates": 0}
    for batch in batches:
        assert daemon.post(market.path("rewards"), batch) == {"accepted": 0, "duplicates": 20}


def test_a_batch_is_all_or_nothing(daemon):
    market = Market(daemon, ["ann"], ["x"])
    old, new = (market.play()["matches"][0]["id"] for _ in range(2))
    market.post("rewards", rewards=[{"match": old, "reward": 1}])
    foreign = Market(daemon, ["ann"], ["x"], seed=2).play()["matches"][0]["id"]
    good = {"match": new, "reward": 5}
    unknown = ["", "x", foreign, "0" + old, "3" + old[1:], old.replace("-0-", "-1-"), "-" + old, "9" * 60 + old]
    for match, status in (old, 409), (new, 409), *((match, 422) for match in unknown):
        problem = refused(market, "POST", "rewards", {"rewards": [good, {"match": match, "reward": 2}]}, status)
        assert f'"{match}"' in problem["detail"] and problem["field"].startswith("rewards[1]")
    refused(market, "POST", "rewards", {"rewards": [good, {"match": old}]}, 422)
    refused(market, "POST", "rewards", {"rewards": [good | {"reward": 1e200}]}, 422)
    assert market.post("rewards", rewards=[good | {"reward": 6}])["accepted"] == 1


def test_a_late_reward_never_reaches_whoever_came_after(daemon):
    market = Market(daemon, ["ann"], ["x"])
    played = market.play()
    market.delete("agents", "ann")
    market.put("agents", "ann")
    assert market.post("rewards", rewards=[{"match": played["matches"][0]["id"], "reward": 1}])["accepted"] == 1
    assert market.get("agents", "ann")["arms"] == [] and market.get("rounds", 1) == played


@pytest.mark.parametrize("algorithm", ["ucb", "thompson", "pooled"])
def test_it_learns_and_the_scale_of_rewards_changes_nothing(daemon, algorithm):
    means = {"ann": {"x": 0, "y": 3, "z": 1}, "bo": {"x": 0, "y": 3, "z": 2}, "cy": {"x": 1.5, "y": 0, "z": 3}}

    def run(scale, shift):
        rng = np.random.default_rng(1)
        market = Market(daemon, list(means), members("xyz", prefers=list(means)), algorithm=algorithm)
        return [pairs(market.play(lambda a, b: shift + scale * rng.normal(means[a][b], 0.5))) for _ in range(40)]

    rounds = run(1, 0)
    assert rounds[20:].count({"ann": "y", "bo": "z", "cy": "x"}) >= 16
    assert run(1e-9, 0) == rounds and run(1e6, -1e9) == rounds


@pytest.mark.parametrize("algorithm", ["ucb", "pooled"])
@pytest.mark.parametrize("level", [0, 5, 1e9])
def test_equal_rewards_do_not_end_exploration(daemon, algorithm, level):
    market = Market(daemon, ["ann"], list("wxyz"), algorithm=algorithm)
    assert len({pairs(market.play(lambda *_: level))["ann"] for _ in range(12)}) == 4


def test_the_unmatched_are_told_why(daemon):
    agents = [*members(["best", "beaten", "stranger"]), {"id": "away", "paused": True}, {"id": "picky", "prefers": []}]
    market = Market(daemon, agents, [{"id": "x", "prefers": ["best", "beaten"]}, {"id": "shut", "capacity": 0}])
    played = market.play()
    assert reasons(played) == {"beaten": "outranked", "stranger": "not_accepted", "away": "paused", "picky": "no_arms"}
    assert [(arm["arm"], arm["reason"]) for arm in market.why(played, "beaten")["turned_down_by"]] == [
        ("x", "outranked")
    ]
    market.put("arms", "x", unlisted="last", capacity=9)
    market.put("agents", "away", paused=False)
    market.put("agents", "picky", clear="prefers")
    assert len(market.play()["matches"]) == 5
    assert market.put("arms", "x", paused=True)["prefers"] == ["best", "beaten"]
    assert set(reasons(market.play()).values()) == {"no_arms"}


def test_equals_take_turns_and_a_score_comes_first(daemon):
    market = Market(daemon, ["a", "b", {"id": "star", "score": 1}], [{"id": "x", "capacity": 2}])
    seated = Counter(agent for _ in range(40) for agent in pairs(market.play()))
    assert seated["star"] == 40 and min(seated["a"], seated["b"]) >= 10


def test_the_explanation_shows_what_was_used_then(daemon):
    past = history({"ann": {"x": 9, "y": 5, "z": 1}}, count=4)
    arms = [{"id": "x", "prefers": ["bo", "ann"]}, "y", "z"]
    market = Market(daemon, ["ann", {"id": "bo", "prefers": ["x"]}], arms, history=past, noise_std=2, round=9)
    played = market.play(lambda *_: 100)
    why, bonus = market.why(played, "ann"), 2 * math.sqrt(3 * math.log(10) / (2 * 4))
    assert (why["arm"], why["count"], why["mean"], why["reward"]) == ("y", 4, 5, 100)
    assert why["score"] == pytest.approx(5 + bonus) and why["match"] == played["matches"][0]["id"]
    refusal = {"arm": "x", "reason": "outranked", "count": 4, "mean": 9, "score": pytest.approx(9 + bonus)}
    assert why["turned_down_by"] == [refusal]


def test_the_interval_is_student_s(daemon, rng):
    rewards = rng.normal(7, 3, 200)
    market = Market(daemon, ["ann"], ["x"], history=[{"agent": "ann", "arm": "x", "reward": r} for r in rewards])
    expected = stats.t.interval(0.95, 199, rewards.mean(), stats.sem(rewards))
    assert market.get("agents", "ann")["arms"][0]["interval"] == pytest.approx(expected, abs=0.002)
    lone = Market(daemon, ["ann"], ["x"], history=history({"ann": {"x": 1}}))
    assert lone.get("agents", "ann")["arms"] == [{"arm": "x", "count": 1, "mean": 1, "interval": None}]


def test_an_arm_learns_its_ranking(daemon, rng):
    market, worth, seated = Market(daemon, list("abc"), ["x"]), {"a": 10, "b": 30, "c": 20}, []
    for _ in range(40):
        (match,) = market.play()["matches"]
        market.post("rewards", rewards=[{"match": match["id"], "arm_reward": rng.normal(worth[match["agent"]], 2)}])
        seated.append(match["agent"])
    assert seated[20:].count("b") >= 18 and market.get("arms", "x")["agents"][0]["agent"] == "b"
    market.put("arms", "x", prefers=["a"])
    assert pairs(market.play()) == {"a": "x"}


def test_forgetting_follows_a_change(daemon):
    def share_right(**settings):
        past = history({"ann": {"x": 1, "y": 0}}, count=500, std=0.3)
        market = Market(daemon, ["ann"], ["x", "y"], history=past, **settings)
        return [pairs(market.play(lambda _, arm: int(arm == "y")))["ann"] for _ in range(60)][40:].count("y") / 20

    assert share_right() == 0 and share_right(half_life=3) >= 0.7


def test_a_late_reward_has_faded_with_its_round(daemon):
    market = Market(daemon, ["ann"], ["x"], half_life=2)
    matches = [market.play()["matches"][0]["id"] for _ in range(3)]
    market.post("rewards", rewards=[{"match": matches[2], "reward": 3}, {"match": matches[0], "reward": 0}])
    assert market.get("agents", "ann")["arms"][0]["mean"] == pytest.approx(3 / 1.5)


def test_pooled_retracts_and_probes_out_of_the_thesis_s_trap(daemon):
    means = {"p1": {"a1": 2, "a2": 1, "a3": 0}, "p2": {"a1": 1, "a2": 2, "a3": 0}, "p3": {"a2": 0, "a3": 1.05}}
    past = history(means, count=2000) + history({"p3": {"a1": 0.7}}, count=20)
    rankings = {"a1": ["p2", "p3", "p1"], "a2": ["p1", "p2", "p3"], "a3": ["p3", "p1", "p2"]}
    arms = [{"id": arm, "prefers": ranking} for arm, ranking in rankings.items()]
    settings = {"history": past, "noise_std": 1, "round": 500}
    assert pairs(Market(daemon, list(means), arms, **settings).play())["p1"] == "a2"
    market = Market(daemon, list(means), arms, algorithm="pooled", **settings)
    whys = [market.why(market.play(), "p3") for _ in range(30)]
    seen = {(why["arm"], why["reason"], *(arm["reason"] for arm in why["turned_down_by"])) for why in whys}
    assert seen == {("a3", "stable", "retracted"), ("a1", "probe")}


@slow
@pytest.mark.parametrize("algorithm", ["ucb", "thompson", "pooled"])
def test_a_sparse_market_soon_beats_chance(daemon, rng, algorithm):
    """Each agent has its own bias, which must not be taken for the quality of its arms."""
    quality, bias = rng.normal(size=800), rng.normal(size=200)
    agents = [{"id": str(k), "candidates": rng.choice(800, 50, replace=False).astype(str)} for k in range(200)]
    market = Market(daemon, agents, [str(k) for k in range(800)], algorithm=algorithm)
    for _ in range(20):
        played = market.play(lambda agent, arm: rng.normal(quality[int(arm)] + bias[int(agent)]))
    assert np.mean([quality[int(arm)] for arm in pairs(played).values()]) > 0.6
    assert market.get()["observed_pairs"] <= 4000


def test_a_newcomer_starts_from_what_others_learned(daemon, rng):
    past = history({f"p{i}": {arm: rng.normal(3 * (arm == "y"), 0.3) for arm in "wxyz"} for i in range(12)})
    market = Market(daemon, [f"p{i}" for i in range(12)], list("wxyz"), history=past, round=50)
    added = market.post("participants", agents=[{"id": "new"}, {"id": "p0", "score": 2}])
    assert added == {"added": 1, "changed": 1}
    why = market.why(market.play(agents=["new"]), "new")
    assert (why["arm"], why["count"], why["mean"]) == ("y", 0, None)


def test_an_export_makes_the_same_market(daemon, rng):
    agents = [{"id": "a", "score": 2, "candidates": ["x", "y"]}, {"id": "b", "prefers": [["x", "y"], "z"]}, "c"]
    arms = [{"id": "x", "prefers": ["c", ["a", "b"]], "unlisted": "last", "capacity": 2}, "y", "z"]
    market = Market(daemon, agents, arms, algorithm="thompson", half_life=10)
    for _ in range(12):
        market.play(lambda *_: rng.normal())
    market.post("history", history=[{"agent": "c", "arm": "y", "arm_reward": 4, "count": 3}])
    exported = market.get("export")
    assert exported["arms"][0] == arms[0] | {"paused": False} and exported["rewards"] == 36
    copy = Market(daemon, **exported)
    again = copy.get("export")
    assert again == exported | {"history": [pytest.approx(entry) for entry in exported["history"]]}
    assert copy.play()["round"] == 13 and copy.get("overview")["curve"]["round"] == [13]

    pages, after = [], 0
    while after is not None:
        page = daemon.get(market.path("history") + f"?limit=2&after={after}")
        pages, after = pages + page["history"], page["next"]
    assert pages == exported["history"] and "history" not in daemon.get(market.path("export") + "?history=false")


def test_the_overview(daemon):
    market = Market(daemon, [{"id": "ann", "prefers": ["y"]}, {"id": "bo", "prefers": ["x"]}], ["x", "y"])
    market.play(lambda agent, _: len(agent))
    market.play(agents=["ann"])
    assert market.get("overview") == {
        "curve": {"round": [1, 2], "matched": [2, 1], "mean_reward": [2.5, None]},
        "pairs": {"agents": ["ann", "bo"], "arms": ["x", "y"], "mean": [[None, 3], [2, None]], "matched": [1, None]},
    }


@pytest.mark.parametrize("name", ["a b/c", "é/日本?#%2F", "..", '"; DROP TABLE live_events', "x" * 256])
def test_an_id_is_any_text(daemon, name):
    market = Market(daemon, [name], [])
    assert market.put("arms", name, prefers=[name])["id"] == name
    assert market.why(market.play(lambda *_: 1), name)["arm"] == market.get("agents", name)["arms"][0]["arm"] == name
    assert market.delete("agents", name) == {"id": name} and market.get("arms", name)["prefers"] == []


@pytest.mark.parametrize(
    ("method", "call", "body", "status", "named"),
    [
        ("POST", "rounds", {"agents": ["ann", "zed"]}, 422, '"zed"'),
        ("POST", "rounds", {"arms": ["x", "x"]}, 422, '"x" twice'),
        ("POST", "rounds", {"candidates": {"zed": []}}, 422, '"zed"'),
        ("POST", "rounds", {"forbid": {"ann": "x"}}, 422, "forbid.ann"),
        ("POST", "rounds", {"rankings": {"ann": ["q"]}}, 422, '"q"'),
        ("POST", "participants", {"agents": members(["new", "new"])}, 422, '"new"'),
        ("POST", "participants", {"agents": members(["new"]), "arms": members("y", prefers=["zed"])}, 422, '"zed"'),
        ("POST", "participants", {"agents": [{}]}, 422, "agents[0].id"),
        ("POST", "participants", {"arms": members(["", "y"])}, 422, "256 bytes"),
        ("POST", "history", {"history": history({"ann": {"x": 1, "q": 1}})}, 422, '"q"'),
        ("PUT", "agents/ann", {"id": "bo"}, 422, "path"),
        ("PUT", "arms/x", {"prefers": [], "clear": "prefers"}, 422, "cleared"),
        ("DELETE", "arms/ann", None, 404, '"ann"'),
        ("GET", "agents/zed", None, 404, '"zed"'),
        ("GET", "rounds/2", None, 404, '"2"'),
        ("GET", "rounds/1x", None, 404, '"1x"'),
        ("GET", "rounds/1/agents/zed", None, 404, '"zed"'),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(daemon, method, call, body, status, named):
    market = Market(daemon, ["ann"], ["x"])
    market.play()
    assert named in refused(market, method, call, body, status)["detail"]


@pytest.mark.parametrize(
    ("settings", "field"),
    [({"h": 2}, "h"), ({"algorithm": "etc"}, "h"), ({"algorithm": "pooled", "unseen": "first"}, "unseen")],
)
def test_settings_that_do_not_fit_are_refused(daemon, settings, field):
    assert daemon.call("POST", "/v1/markets", settings).json["field"] == field


def test_the_example_backend_books_better_than_chance(daemon):
    command, env = [sys.executable, ROOT / "examples/marketplace.py"], {"FLYBALL_URL": daemon.url}
    path, *lines = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.splitlines()
    chance, learned = (float(line.split()[-2]) for line in lines)
    assert learned > chance + 0.4 and daemon.get(path)["round"] == 60

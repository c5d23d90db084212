"""A textbook deferred acceptance to test against, and a handle on a live market."""

from urllib.parse import quote


def deferred_acceptance(agents, arms, capacity):
    """The agent-optimal {agent: arm or None}, from {id: [ids, best first]} for each side."""
    left = {agent: [arm for arm in ranking if agent in arms[arm]] for agent, ranking in agents.items()}
    held, free = {arm: [] for arm in arms}, list(agents)
    while free:
        agent = free.pop()
        if left[agent]:
            arm = left[agent].pop(0)
            held[arm] = sorted([*held[arm], agent], key=arms[arm].index)
            if len(held[arm]) > capacity[arm]:
                free.append(held[arm].pop())
    return dict.fromkeys(agents) | {agent: arm for arm, holders in held.items() for agent in holders}


def some(rng, ids, share=0.8):
    """A random part of `ids`, in a random order."""
    return [str(each) for each in rng.permutation(list(ids)) if rng.random() < share]


def members(ids, **fields):
    return [{"id": each, **fields} for each in ids]


def pairs(played):
    return {match["agent"]: match["arm"] for match in played["matches"]}


def reasons(played):
    return {entry["agent"]: entry["reason"] for entry in played["unmatched"]}


class Market:
    def __init__(self, daemon, agents, arms, seed=1, **settings):
        """`agents` and `arms` hold participants, or bare ids."""
        agents, arms = ([{"id": m} if isinstance(m, str) else m for m in side] for side in (agents, arms))
        self.daemon = daemon
        self.id = daemon.post("/v1/markets", {"agents": agents, "arms": arms, "seed": seed, **settings})["id"]

    def path(self, *parts):
        return "/".join(["/v1/markets", self.id, *(quote(str(part), safe="") for part in parts)])

    def get(self, *parts):
        return self.daemon.get(self.path(*parts))

    def put(self, side, member, **fields):
        return self.daemon.ok("PUT", self.path(side, member), fields)

    def delete(self, *parts):
        return self.daemon.ok("DELETE", self.path(*parts))

    def post(self, call, **body):
        return self.daemon.post(self.path(call), body)

    def why(self, played, agent):
        return self.get("rounds", played["round"], "agents", agent)

    def play(self, reward=None, **terms):
        """One round, and then `reward(agent, arm)` for each match."""
        played = self.post("rounds", **terms)
        if reward:
            rewards = [{"match": m["id"], "reward": reward(m["agent"], m["arm"])} for m in played["matches"]]
            self.post("rewards", rewards=rewards)
        return played

"""The largest agent-optimal regret of any agent after 20,000 rounds, with unit Gaussian noise. The ratio is UCB's
over that of `pooled`, on the same seed. The mirror is Example 5.2.4 with the third agent truly preferring the first
arm by 0.05: its only stable matching is the one that UCB stays in, so there the share of stable rounds is what
counts. A random market has independent rankings, and means 0.3 apart.
"""

import numpy as np

from bench import Row

TITLE = "Learning policies for matching"


def markets(rng):
    trap = {"means": [[2, 1, 0], [1, 2, 0], [1, 0, 1.05]], "arm_rankings": [[1, 2, 0], [0, 1, 2], [2, 0, 1]]}
    yield "Example 5.2.4, 400 trials", trap | {"trials": 400}
    yield "Its mirror, 400 trials", trap | {"means": [[2, 1, 0], [1, 2, 0], [1, 0, 0.95]], "trials": 400}
    alike = {"means": np.tile(0.1 * np.arange(20, 0, -1), (20, 1)), "arm_rankings": np.tile(np.arange(20), (20, 1))}
    yield "Example 5.2.5, 40 trials", alike | {"trials": 40}
    for size in 5, 8, 12:
        orders = rng.permuted(np.tile(np.arange(size), (2, size, 1)), axis=2)
        yield f"Random {size} x {size}, 60 trials", {"means": 0.3 * orders[0], "arm_rankings": orders[1], "trials": 60}


def rows(daemon):
    for work, market in markets(np.random.default_rng(52)):
        results = {
            a: daemon.run("matching", **market, algorithm=a, horizon=20000) for a in ("ucb", "thompson", "pooled")
        }
        note = "; ".join(f"{a} {r['worst_regret']:,.0f}, {r['stable_share']:.1%} stable" for a, r in results.items())
        ratio = results["ucb"]["worst_regret"] / results["pooled"]["worst_regret"] if "mirror" not in work else None
        yield Row(work, peer_name="ucb", ratio=ratio, note=note)

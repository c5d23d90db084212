#!/usr/bin/env python3
"""Reproduces Figures 5.1 to 5.3 of H. Mania, The sample complexity of simple reinforcement learning (2020).

It prints each figure's numbers and writes it as SVG. Agents are numbered from 1, as in the thesis.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any
from urllib.request import urlopen

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]


def simulate(url: str, **params: Any) -> Any:
    body = {"type": "matching", "params": params | {"algorithm": "ucb"}, "seed": 1}
    with urlopen(url + "/v1/run", json.dumps(body).encode()) as reply:
        return json.load(reply)["result"]


def draw(path: Path, title: str, x_name: str, xs: list[float], regrets: dict[int, list[float]]) -> None:
    print(f"{title}\n{x_name:>8}" + "".join(f"{f'agent {agent}':>10}" for agent in regrets))
    step = len(xs) // 5
    for k in range(step - 1, len(xs), step):
        print(f"{xs[k]:8g}" + "".join(f"{values[k]:10.1f}" for values in regrets.values()))

    low, high = min(0, *map(min, regrets.values())), max(map(max, regrets.values()))
    parts = [f'<text x="70" y="24" font-weight="bold">{title}</text>', f'<text x="300" y="390">{x_name}</text>']
    for tick in range(5):
        parts.append(f'<path d="M70 {350 - 75 * tick}h480" stroke="#ddd"/>')
        parts.append(f'<text x="62" y="{354 - 75 * tick}" text-anchor="end">{low + (high - low) * tick / 4:.0f}</text>')
        parts.append(f'<text x="{70 + 120 * tick}" y="370" text-anchor="middle">{xs[-1] * tick / 4:g}</text>')
    for k, (agent, values) in enumerate(regrets.items()):
        points = [
            (70 + 480 * x / xs[-1], 350 - 300 * (y - low) / (high - low)) for x, y in zip(xs, values, strict=True)
        ]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{COLOURS[k]}" stroke-width="2"/>')
        parts.append(f'<text x="565" y="{60 + 20 * k}" fill="{COLOURS[k]}">agent {agent}</text>')
    frame = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13"'
    path.write_text(f'<svg {frame}><rect width="640" height="400" fill="white"/>{"".join(parts)}</svg>\n')
    print(f"written to {path}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default=os.environ.get("FLYBALL_URL", "http://127.0.0.1:8080"))
    parser.add_argument("folder", nargs="?", type=Path, default=Path("figures"))
    options = parser.parse_args()
    url, folder = options.url, options.folder
    folder.mkdir(parents=True, exist_ok=True)

    # Example 5.2.2: the smaller the first agent's gap, the more the second one loses.
    gaps = [k / 20 for k in range(1, 21)]
    runs = [simulate(url, means=[[gap, 0], [0, 1]], arm_rankings=[[0, 1]] * 2, horizon=400, trials=100) for gap in gaps]
    regrets = {agent: [run["regret"]["optimal"][agent - 1] for run in runs] for agent in (1, 2)}
    draw(folder / "figure-5.1.svg", "Figure 5.1: regret after 400 rounds", "gap", gaps, regrets)

    # Example 5.2.4: UCB stays in the stable matching that is worse for the first two agents.
    means, rankings = [[2, 1, 0], [1, 2, 0], [1, 0, 1.05]], [[1, 2, 0], [0, 1, 2], [2, 0, 1]]
    curve = simulate(url, means=means, arm_rankings=rankings, horizon=8000, trials=100)["curve"]
    regrets = {agent: curve["optimal"][agent - 1]["mean"] for agent in (1, 2, 3)}
    draw(folder / "figure-5.2.svg", "Figure 5.2: agent-optimal regret", "round", curve["round"], regrets)

    # Example 5.2.5: everyone agrees, and the last agent gains from the others' mistakes.
    means, rankings = [[(20 - arm) / 10 for arm in range(20)]] * 20, [list(range(20))] * 20
    curve = simulate(url, means=means, arm_rankings=rankings, horizon=8000, trials=50)["curve"]
    regrets = {agent: curve["pessimal"][agent - 1]["mean"] for agent in (1, 5, 10, 15, 20)}
    draw(folder / "figure-5.3.svg", "Figure 5.3: agent-pessimal regret", "round", curve["round"], regrets)


main()

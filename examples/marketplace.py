#!/usr/bin/env python3
"""A small marketplace backend: each day it books cleaners for homes, and passes on the homes' star ratings.

FLYBALL_URL=http://127.0.0.1:8080 examples/marketplace.py [DAYS]
"""

import json
import os
import random
import sys
import time
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

URL = os.environ.get("FLYBALL_URL", "http://127.0.0.1:8080")
DAYS = int(sys.argv[1]) if len(sys.argv) > 1 else 60

# The world, which Flyball never sees: how well each cleaner suits each home.
world = random.Random(1)
homes = [f"home {number}" for number in range(1, 13)]
cleaners = [f"cleaner {letter}" for letter in "ABCDEFGHIJKL"]
skill = {cleaner: world.uniform(2, 4.2) for cleaner in cleaners}
fit = {(home, cleaner): skill[cleaner] + world.gauss(0, 0.5) for home in homes for cleaner in cleaners}


def post(path: str, body: Any, key: str) -> Any:
    """Retries until the daemon answers. With the same key, a call takes effect once."""
    request = Request(URL + path, json.dumps(body).encode(), {"Idempotency-Key": key})
    for attempt in range(8):
        try:
            with urlopen(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as refusal:
            if refusal.code < 500 and refusal.code != 429:
                sys.exit(json.load(refusal)["detail"])
        except OSError:
            pass
        time.sleep(0.05 * 2**attempt)
    sys.exit(f"no answer from {URL}")


opening = {
    "agents": [{"id": home} for home in homes],
    "arms": [{"id": cleaner, "capacity": 2} for cleaner in cleaners],
    "seed": 1,
}
market = "/v1/markets/" + post("/v1/markets", opening, key=str(uuid4()))["id"]

reviews: list[dict[str, Any]] = []
recent: list[float] = []
for day in range(1, DAYS + 1):
    available = {"agents": world.sample(homes, 9), "arms": world.sample(cleaners, 10)}
    bookings = post(market + "/rounds", available, key=f"day {day}")["matches"]

    # Reviews come a day late, and one in five never does.
    post(market + "/rewards", {"rewards": reviews}, key=f"day {day}")
    reviews = []
    for booking in bookings:
        quality = fit[booking["agent"], booking["arm"]]
        if world.random() < 0.8:
            reviews.append({"match": booking["id"], "reward": min(max(round(world.gauss(quality, 0.7)), 1), 5)})
        if day > DAYS - 10:
            recent.append(quality)

print(market)
print(f"bookings at random: {sum(fit.values()) / len(fit):.2f} stars")
print(f"the last ten days:  {sum(recent) / len(recent):.2f} stars")

"""Each file is about 50 MB, made from seeded random numbers. Engine time is the daemon's parsing, on one thread; end to
end adds HTTP and the durable write. The peer reads the same bytes from memory, and stores nothing. By default pandas
rounds some 17-digit numbers wrongly, while the daemon reads every one exactly, as the tests check.
"""

import io
import json

import numpy as np
import pandas as pd

from bench import Row, best_time

TITLE = "Reading tables"
SIZE = 50e6


def filled(frame, **options):
    """The frame as CSV, with its rows repeated to the full size."""
    header, _, rows = frame.to_csv(index=False, **options).encode().partition(b"\n")
    return header + b"\n" + rows * round(SIZE / len(rows))


def files(rng):
    numbers = pd.DataFrame(100 * rng.standard_normal((20_000, 10))).add_prefix("x")
    times = pd.date_range("2024-03-01", periods=len(numbers), freq="250ms")
    logger = numbers.iloc[:, :6].assign(when=times, mode=rng.choice(["auto", "manual"], len(numbers)))
    yield "CSV, 17 digits", filled(numbers), {}
    yield "CSV, 3 decimals", filled(numbers, float_format="%.3f"), {}
    yield "CSV, whole numbers", filled((10 * numbers).astype(int)), {}
    european = {"sep": ";", "decimal": ","}
    yield "Semicolons and decimal commas", filled(numbers, float_format="%.4f", **european), european
    yield "CSV with timestamps and text", filled(logger, float_format="%.3f"), {"parse_dates": ["when"]}
    yield "CSV, 1,000 rows (30 kB)", numbers.iloc[:1000, :4].to_csv(index=False, float_format="%.3f").encode(), {}


def time_upload(daemon, content):
    replies = []
    end_to_end = best_time(lambda: replies.append(daemon.post("/v1/datasets", content)), repeats=3)
    for reply in replies:
        daemon.ok("DELETE", f"/v1/datasets/{reply['id']}")
    return min(reply["compute_seconds"] for reply in replies), end_to_end


def rows(daemon):
    rng = np.random.default_rng(1)
    for work, content, options in files(rng):
        peer = best_time(lambda content=content, options=options: pd.read_csv(io.BytesIO(content), **options), 3)
        yield Row(work, *time_upload(daemon, content), "pandas.read_csv", peer, target=2)

    block = json.dumps(rng.standard_normal((10_000, 10)).tolist())[1:-1]
    content = ('{"rows": [' + ",".join([block] * round(SIZE / len(block))) + "]}").encode()
    peer = best_time(lambda: np.array(json.loads(content)["rows"]), repeats=2)
    yield Row("JSON, 17 digits", *time_upload(daemon, content), "json.loads and NumPy", peer, target=2)

    file = io.BytesIO()
    np.save(file, rng.standard_normal((int(SIZE / 80), 10)))
    yield Row(".npy, doubles", *time_upload(daemon, file.getvalue()), note="every value is checked")

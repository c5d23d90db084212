"""Public plant logs, from the folder in `FLYBALL_LOGS`. Each model is fitted to the first two thirds, and scored by
the percent fit of its free run over the last third. Flyball gets no settings. The peer is SLICOT, through Octave's
`moesp`, `n4sid` and `moen4` at orders 1 to 10 and four horizons: each model gets its best initial state and offset,
and the one that fits the first two thirds best is picked. The ratio is the peer's error over Flyball's. The logs are
from DaISy (KU Leuven), Box and Jenkins, APMonitor, and Wigren and Schoukens."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from support.plants import percent_fit, run_model, states_of

from bench import Row

TITLE = "Identification on public logs"

# The columns of the inputs and of the outputs.
LOGS = {
    "dryer.dat": ([0], [1]),
    "gas-furnace.csv": ([0], [1]),
    "robot_arm.dat": ([0], [1]),
    "CD_player_arm.dat": ([0, 1], [2, 3]),
    "glassfurnace.dat": ([1, 2, 3], [4, 5, 6, 7, 8, 9]),
    "heating_system.dat": ([1], [2]),
    "tclab_step_siso.csv": ([1], [2]),
}
SWEEP = """pkg load control; warning('off', 'all'); data = iddata(load('y'), load('u')); models = {};
    for method = {@moesp, @n4sid, @moen4}, for horizon = [5, 11, 15, 20], for order = 1:min(10, horizon - 1)
      try, [A, B, C, D] = ssdata(method{1}(data, order, 's', horizon)); models(end + 1, :) = {A, B, C, D}; end
    end, end, end
    save('-v7', 'models.mat', 'models')"""


def peer_free_run(A, B, C, D, u, y, split):
    forced = states_of(A, u @ B.T) @ C.T + u @ D.T
    poles, modes = np.linalg.eig(A)
    transients = ((C @ modes) * poles ** np.arange(len(u))[:, None, None] @ np.linalg.inv(modes)).real
    basis = np.concatenate([transients, np.broadcast_to(np.eye(len(C)), (len(u), len(C), len(C)))], axis=2)
    return forced + basis @ np.linalg.lstsq(basis[:split].reshape(-1, basis.shape[2]), (y - forced)[:split].ravel())[0]


def peer_fit(u, y, split):
    u, y = ((part - part[:split].mean(0)) / part[:split].std(0) for part in (u, y))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "u"), u[:split])
        np.savetxt(Path(folder, "y"), y[:split])
        subprocess.run(["octave-cli", "-qf", "--eval", SWEEP], cwd=folder, capture_output=True)
        models = loadmat(Path(folder, "models.mat"))["models"]
    stable = [model for model in models if np.abs(np.linalg.eigvals(model[0])).max() < 1]
    runs = [peer_free_run(*model, u, y, split) for model in stable]
    best = max(runs, key=lambda run: percent_fit(y[:split], run[:split]).mean())
    return percent_fit(y[split:], best[split:]).mean()


def linear(daemon, path, inputs, outputs):
    dataset = daemon.post("/v1/datasets", path.read_bytes())
    columns, split = np.array(dataset["columns"]), 2 * dataset["rows"] // 3
    table = np.column_stack(list(daemon.download(dataset["id"]).values()))
    u, y = table[:, inputs], table[:, outputs]
    job = daemon.job(
        "identify", dataset=dataset["id"], inputs=columns[inputs], outputs=columns[outputs], rows=[0, split]
    )
    fit, peer = percent_fit(y[split:], run_model(job["result"]["model"], u)[split:]).mean(), peer_fit(u, y, split)
    note = f"fit {fit:.1f} at order {job['result']['order']}, against {peer:.1f}"
    return Row(
        path.name, job["compute_seconds"], peer_name="SLICOT", ratio=(100 - peer) / (100 - fit), target=1, note=note
    )


def silverbox(daemon, path):
    dataset = daemon.post("/v1/datasets", path.read_bytes())
    split = 2 * dataset["rows"] // 3
    job = daemon.job(
        "identify", dataset=dataset["id"], inputs="V1", outputs="V2", rows=[0, split], library={"polynomial": 3}
    )
    fit = daemon.run("predict", model=job["id"], dataset=dataset["id"], rows=[split, dataset["rows"]], store=False)[
        "fit"
    ][0]
    return Row(
        "Silverbox, cubic features",
        job["compute_seconds"],
        peer_name="a fit of 99",
        ratio=1 / (100 - fit),
        target=1,
        note=f"fit {fit:.2f}",
    )


def rows(daemon):
    if "FLYBALL_LOGS" not in os.environ:
        yield Row("Public logs", note="skipped: FLYBALL_LOGS is not set")
        return
    folder = Path(os.environ["FLYBALL_LOGS"])
    for name, columns in LOGS.items():
        yield linear(daemon, folder / name, *columns)
    yield silverbox(daemon, folder / "silverbox_excerpt.csv")

"""Each peer runs on data already in memory, while a job reads its rows from the store and also tests its residuals.
The bootstrap peer is the same algorithm with every trial in one NumPy array, and gives only eps_A and eps_B; the job
calibrates the ellipsoid as well. Subspace fits are compared with `moen4` from Octave's control package, which wraps
SLICOT, timed inside Octave. The lasso's peers follow a path of 100 penalties, and choose none."""

import io
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pysindy
from scipy.signal import dlsim
from sklearn.linear_model import lasso_path
from support.daemon import encode
from support.plants import names, stable_plant, state_log, states_of

from bench import Row, best_time, time_job

TITLE = "Identification"


def store(daemon, rows):
    """Uploads as .npy, and returns the id. The columns are c1, c2, ..."""
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(rows))
    return daemon.post("/v1/datasets", file.getvalue())["id"]


def timed(daemon, kind="identify", **params):
    return time_job(daemon, encode({"type": kind, "params": params, "seed": 1}))


def megabytes(reply):
    return f"{reply['peak_bytes'] / 1e6:.0f} MB"


def numpy_bootstrap(rng, A, B, runs, steps, trials):
    n, p = B.shape
    z = rng.standard_normal((steps, trials, runs, n + p))
    after = rng.standard_normal((steps, trials, runs, n))
    z[0, ..., :n] = 0
    for t in range(steps):
        after[t] += (z[t].reshape(-1, n + p) @ np.c_[A, B].T).reshape(trials, runs, n)
        if t + 1 < steps:
            z[t + 1, ..., :n] = after[t]
    z, after = (part.transpose(1, 0, 2, 3).reshape(trials, runs * steps, -1) for part in (z, after))
    error = np.linalg.solve(z.mT @ z, z.mT @ after) - np.c_[A, B].T
    return [np.quantile(np.linalg.norm(part, 2, axis=(1, 2)), 0.95) for part in (error[:, :n], error[:, n:])]


def bootstrap(daemon, rng, runs, steps):
    A, B, _ = stable_plant(rng, 6, 2, 1)
    columns = names("c", 9)
    dataset = store(daemon, state_log(rng, A, B, rng.standard_normal((runs, steps, 2))))
    times = timed(
        daemon, dataset=dataset, trajectory="c1", states=columns[1:7], inputs=columns[7:], bootstrap_trials=2000
    )
    peer = best_time(lambda: numpy_bootstrap(rng, A, B, runs, steps, 2000))
    return Row(f"Bootstrap, 2,000 trials, n = 6, p = 2, {runs} x {steps:,} steps", *times[:2], "NumPy", peer, 5)


def driven(rng, n, p, m, rows):
    A, B, C = stable_plant(rng, n, p, m)
    u = rng.standard_normal((rows, p))
    x = states_of(A, u @ B.T + 0.3 * rng.standard_normal((rows, n)))
    return u, x, x @ C.T + 0.3 * rng.standard_normal((rows, m))


def least_squares(daemon, rng):
    u, x, _ = driven(rng, 20, 10, 1, 1_000_000)
    columns, design = names("c", 30), np.c_[x, u, np.ones(len(u))][:-1]
    *times, reply = timed(daemon, dataset=store(daemon, np.c_[x, u]), states=columns[:20], inputs=columns[20:])
    peer = best_time(lambda: np.linalg.lstsq(design, x[1:]))
    return Row(
        "Least squares, 1,000,000 rows, n = 20, p = 10", *times, "numpy.linalg.lstsq", peer, 5, note=megabytes(reply)
    )


def moen4(u, y, order, horizon, fits):
    """The best of three times for that many fits."""
    with tempfile.TemporaryDirectory() as folder:
        np.c_[u, y].tofile(Path(folder, "log"))
        script = f"""pkg load control; warning('off', 'all');
            rows = fread(fopen('log'), [{u.shape[1] + y.shape[1]}, Inf], 'double')';
            data = iddata(rows(:, {u.shape[1] + 1}:end), rows(:, 1:{u.shape[1]})); best = Inf;
            for repeat = 1:3
              tic; for fit = 1:{fits}, model = moen4(data, {order}, 's', {horizon}); end; best = min(best, toc);
              if best > 3, break; end
            end
            disp(best)"""
        return float(subprocess.run(["octave-cli", "-qf", "--eval", script], cwd=folder, capture_output=True).stdout)


def output_columns(daemon, u, y):
    columns = names("c", u.shape[1] + y.shape[1])
    return {"dataset": store(daemon, np.c_[u, y]), "inputs": columns[: u.shape[1]], "outputs": columns[u.shape[1] :]}


def subspace(daemon, rng):
    u, _, y = driven(rng, 10, 4, 4, 1_000_000)
    params = output_columns(daemon, u, y) | {"method": "n4sid", "order": 10, "horizon": 20}
    *short, reply = timed(daemon, **params, rows=[0, 100_000])
    work = "Subspace fit, order 10, 4 in, 4 out, horizon 20"
    yield Row(
        f"{work}, 100,000 rows", *short, "moen4", moen4(u[:100_000], y[:100_000], 10, 20, 1), 2, note=megabytes(reply)
    )
    *long, reply = timed(daemon, **params)
    yield Row(f"{work}, 1,000,000 rows", *long, note=f"{long[0] / short[0]:.1f} times as long; {megabytes(reply)}")


def automatic(daemon, rng, n, p, m):
    u, _, y = driven(rng, n, p, m, 1000)
    *times, reply = timed(daemon, **output_columns(daemon, u, y))
    note = f"{reply['result']['selection']['candidates']} candidates, and an ARX model with its set"
    return Row(f"`auto`, 1,000 rows, {p} in, {m} out", *times, "100 moen4 fits", moen4(u, y, n, 15, 100), 1, note=note)


def lasso(daemon, rng, n, rows):
    A = 0.5 * np.eye(n) + rng.standard_normal((n, n)) * (rng.random((n, n)) < 3 / n) / 5
    x = states_of(0.9 * A / np.abs(np.linalg.eigvals(A)).max(), rng.standard_normal((rows, n)))
    times = timed(daemon, dataset=store(daemon, x), states=names("c", n), method="lasso")

    def paths():
        z = np.asfortranarray((x - x.mean(0)) / x.std(0))
        before = np.asfortranarray(z[:-1])
        gram = before.T @ before
        for target in z[1:].T:
            lasso_path(before, target, precompute=gram, Xy=before.T @ target, check_input=False)

    return Row(f"Lasso path, n = {n}, {rows:,} rows", *times[:2], "scikit-learn", best_time(paths), 3)


def sparse_features(daemon, rng, rows, degree):
    state, log = np.array([1.0, 1, 20]), []
    for shock in 0.01 * rng.standard_normal((rows, 3)):
        log.append(state)
        x, y, z = state
        state = state + 0.005 * np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]) + shock
    log = np.array(log)
    params = {"dataset": store(daemon, log), "states": names("c", 3), "increment": True}
    *times, reply = timed(daemon, **params, library={"polynomial": degree})
    model = pysindy.SINDy(pysindy.STLSQ(threshold=0.1), pysindy.PolynomialLibrary(degree))
    peer = best_time(lambda: model.fit(log[:-1], t=0.005, x_dot=np.diff(log, axis=0) / 0.005))
    note = f"keeps {np.count_nonzero(reply['result']['model']['coefficients'])} terms; the Lorenz equations have 7"
    return Row(f"Sparse features, degree {degree}, {rows:,} rows", *times, "PySINDy", peer, 3, note=note)


def prediction(daemon, rng, rows):
    A, B, C = stable_plant(rng, 10, 2, 2)
    u = rng.standard_normal((rows, 2))
    params = output_columns(daemon, u, states_of(A, u @ B.T) @ C.T)
    times = timed(daemon, "predict", model={"A": A, "B": B, "C": C}, store=False, **params)
    peer = best_time(lambda: dlsim((A, B, C, np.zeros((2, 2)), 1), u))
    return Row(f"`predict`, order 10, {rows:,} rows", *times[:2], "scipy.signal.dlsim", peer, 2)


def plan(daemon, rng, n, p):
    A, B, _ = stable_plant(rng, n, p, 1)
    *times, reply = timed(daemon, "plan", model={"A": A, "B": B}, target_error=0.1)
    steps = int(reply["result"]["samples"])
    peer = best_time(lambda: [numpy_bootstrap(rng, A, B, 1, steps, 400) for _ in range(8)])
    return Row(
        f"`plan`, n = {n}, p = {p}", *times, "8 NumPy bootstraps", peer, 2, note="with the bounds and a multisine"
    )


def rows(daemon):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(11)
    yield bootstrap(daemon, rng, 60, 6)
    yield bootstrap(daemon, rng, 1, 1000)
    yield least_squares(daemon, rng)
    yield from subspace(daemon, rng)
    yield automatic(daemon, rng, 4, 1, 1)
    yield automatic(daemon, rng, 6, 2, 2)
    yield lasso(daemon, rng, 20, 200)
    yield lasso(daemon, rng, 200, 2000)
    yield sparse_features(daemon, rng, 2000, 3)
    yield sparse_features(daemon, rng, 100_000, 5)
    yield prediction(daemon, rng, 1000)
    yield prediction(daemon, rng, 200_000)
    yield plan(daemon, rng, 3, 1)
    yield plan(daemon, rng, 12, 3)

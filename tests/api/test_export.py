"""Exported controllers are compiled or interpreted, and must do what `simulate` does."""

import ctypes
import importlib.util
import json
import subprocess

import numpy as np
import pytest
from support.control import CART

HOSTILE = ["T \"in\" */ \\ ??/ %s\n#error\n'); system('touch pwned'); °C", "'''\"\"\"\r]}$x"]
OUTPUTS = {
    "A": [[0.9, 0.2, 0], [0, 0.7, 0.1], [0, 0, 0.5]],
    "B": [[0, 0.1], [1, 0], [0, 1]],
    "C": [[1, 0, 0], [0, 0, 1]],
}
LAGGED = {
    "A": [[1.2, -0.4, 0.2], [1, 0, 0], [0, 0, 0]],
    "B": [0.3, 0, 1],
    "C": [[1, 0, 0]],
    "memory": {"outputs": 2, "inputs": 1},
}
DESIGNS = {
    "gain": {"model": {**CART, "W": 0.01}, "input_limits": {"max": 6}},
    "lqg": {
        "model": {**OUTPUTS, "outputs": HOSTILE, "dt": 0.25},
        "setpoint": [5, -1],
        "input_limits": {"min": [-1, -2], "max": [2, 1]},
    },
    "lagged": {"model": LAGGED, "setpoint": 4, "input_limits": {"min": 0, "max": 3}},
}


def export(daemon, job, language, path):
    path.write_bytes(daemon.get(f"/v1/jobs/{job}/export?format={language}"))
    return path


class CompiledController:
    def __init__(self, daemon, job, folder):
        source, library = export(daemon, job, "c", folder / "controller.c"), folder / "controller.so"
        flags = [
            "-std=c99",
            "-Wall",
            "-Wextra",
            "-pedantic",
            "-Werror",
            "-shared",
            "-fPIC",
            "-nostdlib",
            "-fno-stack-protector",
        ]
        subprocess.run(["cc", *flags, "-Wl,--no-undefined", source, "-o", library], check=True)
        self.library, self.state, self.u = ctypes.CDLL(library), np.zeros(64), np.zeros(8)

    def step(self, y):
        return self.library.flyball_step(self.state.ctypes, np.array(y, float).ctypes, self.u.ctypes)


def run_c(daemon, job, folder, measurements, inputs):
    controller = CompiledController(daemon, job, folder)
    names = (ctypes.c_char_p * measurements.shape[1]).in_dll(controller.library, "flyball_measurements")
    return [controller.u[:inputs].copy() for y in measurements if controller.step(y)], [name.decode() for name in names]


def load_python(daemon, job, folder):
    spec = importlib.util.spec_from_file_location("controller", export(daemon, job, "python", folder / "controller.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_python(daemon, job, folder, measurements, _):
    module = load_python(daemon, job, folder)
    controller = module.Controller()
    return [controller.step(y) for y in measurements], module.measurements


def run_matlab(daemon, job, folder, measurements, _):
    export(daemon, job, "matlab", folder / "controller.m")
    np.savetxt(folder / "y.txt", measurements)
    script = """
        controller; pkg load control; assert(isdt(controller_system()) || isempty(A));
        s = zeros(size(A, 1), 1); u = [];
        for y = load('y.txt')', u = [u; controller_input(s, y)']; s = controller_update(s, y); end
        save('-ascii', '-double', 'u.txt', 'u'); disp(jsonencode(measurements));
    """
    done = subprocess.run(
        ["octave-cli", "--norc", "--no-history", "--eval", script], cwd=folder, capture_output=True, check=True
    )
    return np.loadtxt(folder / "u.txt", ndmin=2), json.loads(done.stdout)


@pytest.mark.parametrize("run", [run_c, run_python, run_matlab])
@pytest.mark.parametrize("design", DESIGNS)
def test_export_does_what_simulate_does(daemon, tmp_path, design, run):
    params = DESIGNS[design]
    job = daemon.job("lqr", **params)
    simulated = daemon.job("simulate", model=params["model"], controller=job["id"], steps=80, initial_state=-9)[
        "result"
    ]
    assert 0 < simulated["saturated_share"] < 1
    y, u = (np.array(simulated["curve"][key]).T for key in ("measurements", "inputs"))
    inputs, names = run(daemon, job["id"], tmp_path, y, u.shape[1])
    assert np.array(inputs) == pytest.approx(u, rel=1e-9, abs=1e-9)
    assert names == job["result"]["measurements"]
    assert not (tmp_path / "pwned").exists()


def test_a_lost_measurement_does_not_poison_the_state(daemon, tmp_path):
    job = daemon.job("lqr", **DESIGNS["lagged"])["id"]
    compiled, interpreted = CompiledController(daemon, job, tmp_path), load_python(daemon, job, tmp_path).Controller()
    assert compiled.step([3]) == 1
    before = np.r_[compiled.state, compiled.u]
    assert compiled.step([np.nan]) == 0
    assert (np.r_[compiled.state, compiled.u] == before).all()
    with pytest.raises(ValueError, match="NaN"):
        interpreted.step([np.nan])


def test_the_code_says_whether_it_is_certified(daemon):
    plain, certified = (
        daemon.job("lqr", model=CART, **extra)["id"] for extra in ({}, {"uncertainty": {"eps_A": 1e-3}})
    )
    assert b"NOT CERTIFIED" in daemon.get(f"/v1/jobs/{plain}/export?format=c")
    assert b"Certified: " in daemon.get(f"/v1/jobs/{certified}/export?format=c")
    finite = daemon.job("lqr", model=CART, horizon=3)["id"]
    assert "finite horizon" in daemon.call("GET", f"/v1/jobs/{finite}/export?format=c").json["detail"]


class Oven:
    """A heating element and a sensor behind it. It radiates, and its power is not linear in the setting."""

    def __init__(self, rng):
        self.rng, self.room, self.element, self.sensor = rng, 21.0, 21.0, 21.0

    def read(self):
        return self.sensor + 0.05 * self.rng.standard_normal()

    def heat(self, percent):
        radiated = 1.5e-10 * ((self.element + 273) ** 4 - (self.room + 273) ** 4)
        self.sensor += 0.3 * (self.element - self.sensor)
        self.element += 3.2 * (percent / 100) ** 1.2 - 0.02 * (self.element - self.room) - radiated


def test_exported_c_holds_a_nonlinear_oven_at_sixty_degrees(daemon, rng, tmp_path):
    oven, log = Oven(rng), []
    for percent in np.repeat(35 + 6 * rng.choice([-1, 1], 400), 4):
        log.append([percent, oven.read()])
        oven.heat(percent)
    dataset = daemon.upload(["heater", "temperature"], log[300:])
    fit = daemon.job("identify", dataset=dataset, inputs=["heater"], outputs=["temperature"])
    design = daemon.job("lqr", model=fit["id"], setpoint={"temperature": 60}, input_limits={"min": 0, "max": 100})
    assert design["result"]["extrapolates"]

    controller, oven, run = CompiledController(daemon, design["id"], tmp_path), Oven(rng), []
    for t in range(1200):
        oven.room = 21 if t < 600 else 5  # a door opens
        assert controller.step([oven.read()])
        oven.heat(controller.u[0])
        run.append([controller.u[0], oven.sensor])
    percent, temperature = np.transpose(run)
    assert percent.min() >= 0
    assert percent.max() == 100
    assert temperature.max() < 62
    for settled in (temperature[300:600], temperature[900:]):
        assert np.abs(settled - 60).max() < 0.3
        assert settled.mean() == pytest.approx(60, abs=0.02)

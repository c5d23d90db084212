"""MuJoCo tasks on models of our own: the physics, the formulas, the screen and the child processes."""

import base64
import json
import os
import shutil
import signal
import struct
from pathlib import Path

import numpy as np
import pytest
from support.daemon import BUILD, ROOT, Daemon
from support.jobs import eventually

KANGAROO = json.loads((ROOT / "examples/kangaroo.json").read_text())
KANGAROO["env"]["mjcf"] = (ROOT / "examples/kangaroo.xml").read_text()


def puck(head="", inside="", size=""):
    """A mass of 2 kg on a rail, pushed by up to 4 N."""
    return f"""<mujoco>{head}{size}
      <option timestep="0.01" gravity="0 0 0"/>
      <worldbody><body name="puck"><joint name="rail" type="slide" axis="1 0 0"/>
        <geom size="0.1" mass="2"/>{inside}</body></worldbody>
      <actuator><motor name="push" joint="rail" gear="4" ctrllimited="true" ctrlrange="-1 1"/></actuator>
      <sensor><jointvel name="speed" joint="rail"/></sensor>
      <keyframe><key name="away" qpos="3" ctrl="0.25"/></keyframe>
    </mujoco>"""


def custom(mjcf=None, **members):
    return {"task": "custom", "mjcf": mjcf or puck(), "reward": "qvel[0]", "reset_noise": 0} | members


def play(daemon, env, **params):
    return daemon.run("rollout", env=env, dataset=False, **params)


def encoded(files):
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def tetrahedron(size):
    """A binary STL file."""
    corners = size * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], "<f4")
    faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    return bytes(80) + struct.pack("<I", 4) + b"".join(bytes(12) + corners[f].tobytes() + bytes(2) for f in faces)


def children(daemon):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(status.read_text().rpartition(")")[2].split()[1]) == daemon.process.pid:
                found.append(int(status.parent.name))
        except OSError:
            continue
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_formulas_see_newtons_law(daemon):
    observe = ["qpos.rail", "sensor.speed", "speed", "xpos.puck[0]", "ctrl.push", "time", "(qpos - last_qpos) / dt"]
    env = custom(observe=observe, reward="qvel[0] - sum(ctrl^2)", terminate="qpos[0] > 0.1", frame_skip=10)
    result = play(daemon, env, actions=[0.5] * 10)
    frames = np.arange(0, 51, 10)
    speed, position = 0.01 * frames, 1e-4 * frames * (frames + 1) / 2
    expected = np.column_stack([position, speed, speed, position, [0.5] * 6, 0.01 * frames])[1:]
    np.testing.assert_allclose(result["observations"], np.column_stack([expected, np.diff(position) / 0.1]))
    np.testing.assert_allclose(result["rewards"], speed[1:] - 0.25)
    assert result["terminated"] == [False] * 4 + [True]


def test_a_keyframe_sets_the_start_and_centres_the_actions(daemon):
    env = custom(keyframe="away", observe=["qpos", "ctrl"], horizon=3)
    result = daemon.job("rollout", env=env, actions=[0.5])["result"]
    assert result["initial_observation"] == [3, 0.25] and result["observations"][0][1] == 0.75
    assert daemon.download(result["dataset"])["qpos1"].tolist() == [3, result["observations"][0][0]]
    assert daemon.run("ars", env=env, iterations=1)["policy"]["action_limits"] == {"min": [-1.25], "max": [0.75]}
    assert daemon.run("ars", env=env, iterations=1, clip_actions=False)["policy"]["action_limits"] is None


def chain(root, actuated, passive=0):
    """Weightless links that touch nothing, with the counts of joints of one of Gymnasium's robots."""
    joints = {
        "planar": '<joint type="slide" axis="1 0 0"/><joint type="slide" ref="1.25"/><joint axis="0 1 0"/>',
        "free": "<freejoint/>",
        "rail": '<joint name="j0" type="slide" axis="1 0 0"/>',
    }[root]
    count = passive or actuated
    links = "".join(f'<body pos="0.2 0 0"><joint name="j{i + 1}" axis="0 1 0"/><geom/>' for i in range(count))
    motors = "".join(f'<motor joint="j{i + (not passive)}" gear="0.1"/>' for i in range(actuated))
    return f"""<mujoco><option timestep="0.01" gravity="0 0 0"/><default><geom size="0.1" contype="0"/></default>
      <worldbody><body pos="0 0 1.25">{joints}<geom/>{links}{"</body>" * count}</body></worldbody>
      <actuator>{motors}</actuator></mujoco>"""


@pytest.mark.parametrize(
    ("task", "model", "height", "size", "frames", "speed_weight", "bonus", "control_weight", "unhealthy"),
    [
        ("swimmer", ("planar", 2), 1.25, 8, 4, 1, 0, 1e-4, None),
        ("hopper", ("planar", 3), 1.25, 11, 4, 1, 1, 1e-3, 0.69),
        ("half_cheetah", ("planar", 6), 1.25, 17, 5, 1, 0, 0.1, None),
        ("walker2d", ("planar", 6), 1.25, 17, 4, 1, 1, 1e-3, 2.01),
        ("ant", ("free", 8), 0.5, 27 + 9 * 6, 5, 1, 1, 0.5, 1.01),
        ("humanoid", ("free", 17), 1.5, 62 + 18 * 22, 5, 1.25, 5, 0.1, 0.99),
        ("inverted_pendulum", ("rail", 1, 1), 0, 4, 2, 0, 1, 0, 0.21),
    ],
)
def test_gymnasium_rewards(daemon, task, model, height, size, frames, speed_weight, bonus, control_weight, unhealthy):
    env, actions = {"task": task, "mjcf": chain(*model)}, np.full((3, model[1]), 0.1)
    extra_positions, extra_velocities = {"planar": (3, 3), "free": (7, 6), "rail": (1, 1)}[model[0]]
    qpos, qvel = np.zeros(model[1] + extra_positions), np.zeros(model[1] + extra_velocities)
    vertical, qvel[0] = 1 + (model[0] == "free"), 3
    qpos[vertical] = height
    if model[0] == "free":
        qpos[3] = 1
    result = play(daemon, env, actions=actions, start={"qpos": qpos, "qvel": qvel})
    assert np.shape(result["observations"]) == (3, size) and result["dt"] == pytest.approx(0.01 * frames)
    assert result["rewards"][-1] == pytest.approx(3 * speed_weight + bonus - control_weight * 0.01 * model[1], abs=2e-3)
    qpos[vertical] = unhealthy or -5
    fallen = play(daemon, env, actions=actions, start={"qpos": qpos, "qvel": qvel})
    assert fallen["terminated"] == ([True] if unhealthy else [False] * 3)
    assert fallen["rewards"][0] == pytest.approx(result["rewards"][0] - bonus, abs=2e-3)


def test_the_kangaroo_learns_to_hop(daemon):
    result = daemon.run("ars", **KANGAROO, target_return=350, evaluation_episodes=5)
    assert result["stopped"] == "target"  # standing still earns 250
    assert result["simulator"].startswith("MuJoCo ")


def test_listing_the_pairs_of_geoms_changes_no_contact(daemon, rng):
    # An exclusion, here one that changes nothing, leaves the pairs to MuJoCo's own search.
    mjcf = KANGAROO["env"]["mjcf"].replace('conaffinity="0"', 'conaffinity="1" solref="0.03 0.8" margin="0.01"')
    mjcf = mjcf.replace('type="plane"', 'type="plane" solref="0.05 1" friction="1.5" condim="4" margin="0"')
    searched = mjcf.replace("<actuator>", '<contact><exclude body1="trunk" body2="tail"/></contact><actuator>')
    actions = rng.uniform(-1, 1, (40, 4))
    found, expected = (play(daemon, custom(text), actions=actions)["observations"] for text in (mjcf, searched))
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_the_rough_phase_ends_and_is_never_scored(daemon):
    env = custom(horizon=20, observe=["qpos", "qvel", "1"], reward="-(qpos[0] - 1)^2 + qvel[0]", keyframe="away")
    result = daemon.run("ars", env=env, variant="fast", rough={"euler_steps": 1}, iterations=20)
    assert result["rough_steps"] == 0.9 * result["steps"]
    assert result["return"] == pytest.approx(play(daemon, env, policy=result["policy"])["return"], rel=1e-12)


@pytest.mark.parametrize("members", [{"reward": "log(0.5 - qvel[0])"}, {"observe": "qvel > 0.5 ? 1e11 : 0"}])
def test_an_episode_ends_before_it_diverges(daemon, members):
    result = play(daemon, custom(frame_skip=10, **members), actions=[1] * 5)
    assert (result["steps"], result["diverged"], result["terminated"]) == (2, True, [False, False])


def test_mujocos_own_reset_counts_as_divergence(daemon):
    result = play(daemon, custom(), actions=[1] * 5, start={"qpos": [0], "qvel": [1e11]})
    assert (result["steps"], result["diverged"]) == (0, True)


def test_a_search_that_cannot_take_a_step_says_so(daemon):
    assert "diverged in its first step" in daemon.refusal("ars", env=custom(reward="log(-1)"))["detail"]


def test_meshes_and_includes_come_from_the_assets(daemon):
    head = '<compiler meshdir="/usr/share"/><include file="parts.xml"/>'
    parts = b'<mujocoinclude><asset><mesh file="a/tip.stl"/><mesh name="b" file="b/tip.stl"/></asset></mujocoinclude>'
    files = {"parts.xml": parts, "meshes/a/tip.stl": tetrahedron(0.1), "meshes/b/tip.stl": tetrahedron(0.2)}
    masses = []
    for mesh in "tip", "b":
        env = custom(puck(head, f'<geom type="mesh" mesh="{mesh}"/>'), assets=encoded(files))
        masses.append(0.05 * 4 / play(daemon, env, actions=[1])["return"] - 2)
    assert masses[0] > 0.1 and masses[1] == pytest.approx(8 * masses[0], rel=1e-5)


@pytest.mark.parametrize(
    "head",
    [
        '<include file="{folder}/part.xml"/>',
        '<asset><mesh file="{folder}/tip.stl"/></asset>',
        '<compiler meshdir="{folder}"/><asset><mesh file="tip.stl"/></asset>',
        '<asset><texture name="t" type="cube" fileup="{folder}/tip.stl"/></asset>',
        '<asset><mesh file="&#47;{folder}/tip.stl"/></asset>',
        '<include file="nested.xml"/>',
    ],
)
def test_a_model_cannot_name_the_servers_files(daemon, tmp_path, head):
    (tmp_path / "part.xml").write_text("<mujoco/>")
    (tmp_path / "tip.stl").write_bytes(tetrahedron(1))
    assets = encoded({"nested.xml": f'<mujoco><include file="{tmp_path}/part.xml"/></mujoco>'.encode()})
    problem = daemon.refusal("ars", env=custom(puck(head.format(folder=tmp_path)), assets=assets))
    assert problem["field"] == "params.env.mjcf" and "cannot read the server's files" in problem["detail"]


@pytest.mark.parametrize(
    ("env", "field", "words"),
    [
        (custom("<mujoco><a></mujoco>"), "mjcf", "line 1"),
        (custom('<!DOCTYPE m [<!ENTITY a "b">]><mujoco/>'), "mjcf", "DOCTYPE"),
        (custom("<robot/>"), "mjcf", "URDF"),
        (custom(puck('<extension><plugin plugin="x"/></extension>')), "mjcf", "plugin"),
        (custom("<mujoco>" + "<a>" * 300), "mjcf", "nest"),
        (custom(puck('<include file="a"/>'), assets=encoded({"a": b'<a><include file="a"/></a>'})), "mjcf", "includes"),
        (custom(puck(inside='<geom sise="1"/>')), "mjcf", "MuJoCo "),
        (custom(puck(inside='<geom sise="1"/>')), "mjcf", "line 4"),
        (custom("<mujoco/>"), "mjcf", "actuators"),
        ({"task": "hopper", "mjcf": puck()}, "mjcf", "hopper.xml has 6, 6 and 3"),
        (custom(assets={"a.stl": "?"}), "assets.a.stl", "base64"),
        (custom(reward="1 + qvel[1]"), "reward", "character 5"),
        (custom(terminate="qpos.knee > 1"), "terminate", "no qpos.knee"),
        (custom(observe=["qpos", "sin("]), "observe[1]", "character 5"),
        (custom(keyframe="home"), "keyframe", "home"),
    ],
)
def test_bad_models_are_explained(daemon, env, field, words):
    problem = daemon.refusal("ars", env=env, iterations=1)
    assert problem["field"] == "params.env." + field and words in problem["detail"]


def test_mangled_models_run_or_are_refused(daemon, rng):
    pieces, statuses = [*'<>"&/= ', "", "&amp;", "<!--", "<a>", ' file="a"', "<include/>", "é", "1e99", "-1"], set()
    for _ in range(100):
        text = puck()
        at = rng.integers(len(text))
        text = text[:at] + rng.choice(pieces) + text[at + rng.integers(3) :]
        params = {"env": custom(text), "actions": [1], "dataset": False}
        statuses.add(daemon.call("POST", "/v1/run", {"type": "rollout", "params": params}).status)
    assert statuses == {200, 422}


def test_the_simulator_is_found_where_it_is_installed(tmp_path):
    for folder in "bin", "libexec/flyball":
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(BUILD / "flyballd", tmp_path / "bin")
    with Daemon(tmp_path, program=tmp_path / "bin/flyballd") as daemon:
        assert "need flyball-mujoco" in daemon.refusal("rollout", env=custom(), actions=[1])["detail"]
        shutil.copy(BUILD / "flyball-mujoco", tmp_path / "libexec/flyball")
        assert play(daemon, custom(), actions=[1])["steps"] == 1


def test_a_greedy_model_fails_alone(daemon):
    problem = daemon.refusal("rollout", env=custom(puck(size='<size nuserdata="200000000"/>')), actions=[1])
    assert "MuJoCo" in problem["detail"]
    assert play(daemon, custom(), actions=[1])["steps"] == 1
    eventually(lambda: not children(daemon))


@pytest.mark.concurrent
def test_children_are_few_confined_and_mortal(start_daemon):
    daemon = start_daemon("--workers", 2)
    endless = {"env": custom(horizon=10**6, frame_skip=1000), "iterations": 10**6}

    job = daemon.submit("ars", **endless)
    eventually(lambda: len(children(daemon)) == 2)
    limits = Path(f"/proc/{children(daemon)[0]}/limits")
    eventually(lambda: "Max open files 0 0" in " ".join(limits.read_text().split()))
    daemon.post(f"/v1/jobs/{job}/cancel", {})
    assert daemon.finished(job)["status"] == "cancelled"
    eventually(lambda: not children(daemon))

    job = daemon.submit("ars", **endless, evaluation_episodes=1)
    os.kill(eventually(lambda: children(daemon))[0], signal.SIGKILL)
    assert daemon.finished(job)["error"]["code"] == "simulator_failed"

    daemon.submit("ars", **endless)
    orphans = eventually(lambda: children(daemon))
    daemon.kill()
    eventually(lambda: not any(map(is_running, orphans)))


@pytest.mark.concurrent
def test_a_restart_at_another_worker_count_resumes_to_the_same_bits(start_daemon):
    params = {"env": KANGAROO["env"], "max_steps": 80_000, "evaluate_every": 1, "evaluation_episodes": 2}
    expected = start_daemon("--workers", 3).run("ars", **params)
    daemon = start_daemon("--workers", 1)
    job = daemon.submit("ars", **params)
    eventually(lambda: (daemon.get(f"/v1/jobs/{job}")["progress"] or 0) > 0.5)
    daemon.crash_and_restart()
    assert eventually(lambda: daemon.get(f"/v1/jobs/{job}")["progress"]) > 0.05
    daemon.stop()
    daemon.start()
    assert daemon.finished(job)["result"] == expected

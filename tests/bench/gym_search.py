"""The peer of the search benchmarks: a NumPy policy stepping Gymnasium, one episode at a time."""

from importlib.resources import files

import gymnasium
import numpy as np

TASKS = {
    "swimmer": ("Swimmer-v5", "swimmer.xml"),
    "hopper": ("Hopper-v5", "hopper.xml"),
    "half_cheetah": ("HalfCheetah-v5", "half_cheetah.xml"),
    "walker2d": ("Walker2d-v5", "walker2d_v5.xml"),
    "ant": ("Ant-v5", "ant.xml"),
    "humanoid": ("Humanoid-v5", "humanoid.xml"),
    "inverted_pendulum": ("InvertedPendulum-v5", "inverted_pendulum.xml"),
    "cartpole": ("CartPole-v1", None),
    "pendulum": ("Pendulum-v1", None),
}


def env_of(task):
    """The `env` parameter of a task, with the XML that Gymnasium ships."""
    xml = TASKS[task][1]
    return {"task": task} | ({"mjcf": (files("gymnasium") / "envs/mujoco/assets" / xml).read_text()} if xml else {})


class Player:
    def __init__(self, task):
        self.task, self.env, self.steps = task, gymnasium.make(TASKS[task][0]), 0

    def episode(self, policy, seed):
        """The return, and the observations, which a V2 search needs for its statistics."""
        gain, mean = np.array(policy["M"]) / policy["std"], np.array(policy["mean"])
        limits = policy.get("action_limits") or {"min": -np.inf, "max": np.inf}
        low, high = np.array(limits["min"]), np.array(limits["max"])
        (observation, _), total, seen, over = self.env.reset(seed=seed), 0.0, [], False
        while not over:
            if self.task == "pendulum":
                observation = np.append(observation, observation[0] * observation[2])
            seen.append(observation)
            action = gain @ (observation - mean)
            action = int(action[0] > 0) if self.task == "cartpole" else np.minimum(np.maximum(action, low), high)
            observation, reward, terminated, truncated, _ = self.env.step(action)
            total, over = total + reward, terminated or truncated
        self.steps += len(seen)
        return total, np.array(seen)

    def score(self, policy, episodes):
        return np.mean([self.episode(policy, seed)[0] for seed in range(episodes)])

    def explore(self, policy, noise, steps, rng):
        """Plays perturbed policies and takes their statistics, as training does, for that many steps."""
        until = self.steps + steps
        while self.steps < until:
            M = policy["M"] + noise * rng.normal(size=np.shape(policy["M"]))
            seen = self.episode(policy | {"M": M}, int(rng.integers(1 << 31)))[1]
            seen.mean(0), seen.var(0)

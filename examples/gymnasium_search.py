"""Random search on a Gymnasium environment: the daemon proposes policies, and this program plays them.

FLYBALL_URL=http://127.0.0.1:8080 python3 examples/gymnasium_search.py [ENVIRONMENT [BATCHES]]
"""

import sys

import flyball
import gymnasium

name = sys.argv[1] if len(sys.argv) > 1 else "CartPole-v1"
batches = int(sys.argv[2]) if len(sys.argv) > 2 else 20

env = gymnasium.make(name)
two_choices = env.action_space.shape == ()  # such as CartPole's: the sign of the one action picks
actions = 1 if two_choices else env.action_space.shape[0]
learner = flyball.Client().learner("ars", observations=env.observation_space.shape[0], actions=actions, seed=1)


def play(policy: flyball.Record, seed: int) -> float:
    observation, total, over = env.reset(seed=seed)[0], 0.0, False
    while not over:
        action = policy.M @ ((observation - policy.mean) / policy.std)
        observation, reward, terminated, truncated, _ = env.step(int(action[0] > 0) if two_choices else action)
        total, over = total + float(reward), terminated or truncated
    return total


for _ in range(batches):
    asked = learner.ask()
    learner.tell(asked.batch, [play(policy, asked.batch) for policy in asked.policies])
print("return:", play(learner.refresh().policy, batches))

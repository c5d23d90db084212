"""What a policy in a reply means, in NumPy."""

import numpy as np


def act(policy, observations):
    """The action for one observation, or for each row of several."""
    actions = (np.asarray(observations) - policy["mean"]) / policy["std"] @ np.transpose(policy["M"])
    limits = policy.get("action_limits")
    if not limits:
        return actions
    return np.fmin(np.fmax(actions, np.array(limits["min"], float)), np.array(limits["max"], float))

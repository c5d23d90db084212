// The names of the learning policies, for the simulator and the live market alike.
#pragma once

#include "engine/matching/policy.h"

static const char *const ALGORITHMS[] = {
    [POLICY_UCB] = "ucb",
    [POLICY_ETC] = "etc",
    [POLICY_THOMPSON] = "thompson",
    [POLICY_POOLED] = "pooled",
    NULL,
};

// Rewards and their noise stay within this, so that their squares can be summed.
#define MAX_REWARD 1e100

#define ALGORITHM_FIELD                                                                            \
    {                                                                                              \
        "algorithm", FIELD_TEXT, "The learning policy; etc is explore-then-commit.",               \
            .fallback = "\"ucb\"", .choices = ALGORITHMS                                           \
    }

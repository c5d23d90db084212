// The settings and the stored form of a random search, for the job and the learner alike.
#pragma once

#include "api/formats/archive.h"
#include "api/params.h"
#include "engine/search/ars.h"

enum { MAX_DIRECTIONS = 4096 };

extern const char *const ars_variant_names[];

// clang-format off
#define ARS_SETTINGS_FIELDS                                                                        \
    {"variant", FIELD_TEXT,                                                                        \
     "V2 normalises observations; -t keeps the top directions; BRS is basic random search; "       \
     "fast weighs by rank and starts on cheaper steps.", .choices = ars_variant_names},                            \
    {"step_size", FIELD_NUMBER, "Alpha: the size of an update. Not for fast, which steps by `noise`.", \
     .min = 0, .max = 1e9, .open = true},                                                          \
    {"noise", FIELD_NUMBER, "Nu: the standard deviation of the change tried on each weight.",      \
     .min = 0, .max = 1e9, .open = true},                                                          \
    {"directions", FIELD_INTEGER, "N: directions for each iteration, each tried both ways (by fast, one way).",       \
     .min = 1, .max = MAX_DIRECTIONS},                                                             \
    {"top", FIELD_INTEGER, "b: how many of the best directions make the update.",                  \
     .min = 1, .max = MAX_DIRECTIONS}
// clang-format on

// Whether the request names the variant `fast`, which has presets of its own.
bool ars_settings_want_fast(Params params);
// Reads the fields above, and echoes those taken from `preset`.
ArsSettings ars_settings_read(Params params, ArsSettings preset);
// Fails unless one iteration's candidates have at most `limit` weights in all.
void ars_settings_require_room(Params params, ArsSettings settings, Matrix M, double limit);

void archive_policy(Archive *archive, Policy *policy);
void archive_ars(Archive *archive, Ars *ars);

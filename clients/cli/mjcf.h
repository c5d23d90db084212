// A MuJoCo model on disk, as the fields of an `env`.
#pragma once

#include <jansson.h>

// Sets `mjcf`, and `assets` for the meshes, textures and included files that the model names.
// Meshes and textures are looked for in `assets`, or else where the model says.
void mjcf_attach(json_t *env, const char *file, const char *assets);

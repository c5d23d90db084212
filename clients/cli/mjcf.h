// A MuJoCo model on disk, as the fields of an `env`.
#pragma once

#include <jansson.h>

// Sets `mjcf`, and `assets` for the meshes, textures and included files that the model names.
void mjcf_attach(json_t *env, const char *file);

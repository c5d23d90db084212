// The screen that untrusted MuJoCo XML passes before MuJoCo sees it.
#pragma once

#include "engine/core/context.h"

enum {
    MJCF_MAX_BYTES = 8 << 20, // with its includes
    MJCF_MAX_DEPTH = 200,     // of elements
    MJCF_MAX_INCLUDES = 64,
    MJCF_MAX_ASSETS = 1000,
};

typedef struct {
    const char *name; // as uploaded; may have folders
    Bytes content;
    const char *alias; // set by the screen if the model uses it: the name that MuJoCo knows it by
} Asset;

// Writes the model out afresh, so that MuJoCo's parser meets only what this one understood.
// Includes are put in place, folders are dropped, and each file name becomes an asset's alias.
// Fails on `field` for a file that was not uploaded, a plug-in, a DOCTYPE or malformed XML.
const char *mjcf_screen(Context *cx, Bytes xml, Asset *assets, int asset_count, const char *field);

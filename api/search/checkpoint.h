// Saves a training run as it goes, so that after a restart it resumes to the same bits.
#pragma once

#include "api/host.h"
#include "engine/search/train.h"

typedef struct {
    const Host *host;
    double started, due; // on `clock_seconds`
} Checkpointer;

// Replaces `training` by the one last saved, if there is one.
Checkpointer checkpoint_resume(Context *cx, const Host *host, Training *training);
// A TrainingHook, whose argument is the Checkpointer. It saves when it is time to.
void checkpoint_if_due(Context *cx, Training *training, void *checkpointer);

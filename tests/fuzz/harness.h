// What the fuzzers share. A failure through the context is a right answer; only a crash, a hang or
// a sanitizer's report is a finding.
#pragma once

#include "api/params.h"
#include "engine/core/random.h"

// libFuzzer's entry points.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// Runs `body` in a fresh context with little time and memory. False if it failed.
bool harness_run(ContextBody *body, void *argument);
// Has one data set, "DATASET": a short log of time, power and temperature. It has no jobs.
extern const Host harness_host;

json_t *parse_text(Context *cx, const char *text);

// Changing bytes at random rarely gets past validation, so requests change by their field tables.
void mutate_object(Random *random, const Field *fields, json_t *object);
// `change` gets the input as JSON, or NULL when it is to start afresh, and returns the next.
size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed,
                   json_t *(*change)(Context *cx, Random *random, json_t *input));
// Changes the bytes of the input or, now and then, of one of the NULL-terminated `samples`.
size_t mutate_bytes(uint8_t *data, size_t size, size_t room, unsigned seed, const Bytes *samples);

#define SAMPLE(text)                                                                               \
    { text, sizeof(text) - 1 }

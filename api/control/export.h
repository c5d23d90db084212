// A designed controller as a program that runs it, with its limits and anti-windup.
#pragma once

#include "api/job.h"

extern const char *const export_controller_formats[];

// Writes an lqr result in one of those formats.
void export_controller(Job *job, Params result, const char *format, Text *out);

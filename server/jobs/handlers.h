// The handlers that server/jobs/routes.c takes from its neighbours.
#pragma once

#include "server/http/request.h"

void jobs_submit(Request *request);
void jobs_run_unstored(Request *request);
void jobs_stream_events(Request *request);

typedef enum { ANSWER_AS_QUERY, ANSWER_AS_SUBMISSION } AnswerStyle;

// Replies with the job once it has ended, or after `seconds`.
void jobs_answer_after(Request *request, const char *id, double seconds, AnswerStyle style);

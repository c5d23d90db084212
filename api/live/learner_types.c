// The table of learner types.
#include "api/live/live.h"

const LiveType *const learner_types[] = {&ars_learner, &adaptive_learner, &explore_learner};
const size_t learner_type_count = COUNT_OF(learner_types);

// A market's snapshot and events, as they are stored.
#include "api/live/market.h"

#include "api/matching/algorithms.h"

static void archive_listing(Archive *archive, Listing *listing) {
    archive_bool(archive, &listing->given);
    archive_int(archive, &listing->count);
    if (archive->loading)
        listing->entries = NEW_ARRAY(archive->cx, Listed, listing->count);
    for (int k = 0; k < listing->count; k++) {
        archive_int(archive, &listing->entries[k].other);
        archive_int(archive, &listing->entries[k].place);
    }
}

static void archive_enrolment(Archive *archive, Enrolment *enrolment) {
    Member *member = &enrolment->member;
    archive_int(archive, &enrolment->slot);
    archive_text(archive, &enrolment->id);
    archive_int64(archive, &member->joined);
    archive_bool(archive, &member->paused);
    archive_listing(archive, &member->prefers);
    archive_double(archive, &member->score);
    archive_listing(archive, &member->candidates);
    archive_int(archive, &member->capacity);
    archive_bool(archive, &member->unlisted_last);
}

// Most pairs hold one reward at full weight, so that case is short.
static void archive_observed(Archive *archive, Observed *pair) {
    bool plain = pair->weight == (double)pair->count && pair->dof == 0;
    archive_int(archive, &pair->subject);
    archive_int64(archive, &pair->count);
    archive_double(archive, &pair->mean);
    archive_bool(archive, &plain);
    if (plain) {
        pair->weight = (double)pair->count;
    } else {
        archive_double(archive, &pair->weight);
        archive_double(archive, &pair->spread);
        archive_double(archive, &pair->dof);
    }
}

static void archive_members(Archive *archive, Market *market, Role role) {
    const MarketSide *side = &market->sides[role];
    int count = side->directory.count;
    archive_int(archive, &count);
    for (int slot = 0; count > 0; slot++) {
        Enrolment enrolment = {slot};
        if (!archive->loading) {
            if (!directory_has(&side->directory, slot))
                continue;
            enrolment = (Enrolment){slot, side->directory.entries[slot].id, side->members[slot]};
        }
        archive_enrolment(archive, &enrolment);
        if (archive->loading)
            market_put(archive->cx, market, role, enrolment.slot, enrolment.id, enrolment.member);
        count--;
    }
}

static void archive_rater(Archive *archive, Beliefs *beliefs, int slot) {
    Rater *rater = &beliefs->raters[slot];
    int count = rater->count;
    archive_double(archive, &rater->effect);
    archive_int(archive, &count);
    for (int k = 0; k < count; k++) {
        Observed pair = archive->loading ? (Observed){0} : rater->observed[k];
        archive_observed(archive, &pair);
        if (archive->loading)
            beliefs_observe(archive->cx, beliefs, slot, &pair);
    }
}

static void archive_beliefs(Archive *archive, Market *market, Role role) {
    Beliefs *beliefs = &market->sides[role].beliefs;
    const Directory *raters = &market->sides[role].directory;
    const Directory *subjects = &market->sides[role_opposite(role)].directory;
    for (int slot = 0; slot < raters->slots; slot++)
        if (directory_has(raters, slot))
            archive_rater(archive, beliefs, slot);
    for (int slot = 0; slot < subjects->slots; slot++) {
        if (directory_has(subjects, slot)) {
            archive_double(archive, &beliefs->subjects[slot].effect);
            archive_double(archive, &beliefs->subjects[slot].information);
        }
    }
    Prior *prior = &beliefs->prior;
    double *numbers[] = {&beliefs->known_noise, &beliefs->unfitted, &prior->level,   &prior->noise,
                         &prior->noise_dof,     &prior->pair,       &prior->subject, &prior->rater};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        archive_double(archive, numbers[i]);
}

static void archive_reports(Archive *archive, Report *reports, int count) {
    for (int k = 0; k < count; k++) {
        Report *report = &reports[k];
        archive_int64(archive, &report->match.round);
        archive_int(archive, &report->match.index);
        archive_int(archive, &report->role);
        archive_double(archive, &report->reward);
    }
}

void market_archive(Archive *archive, void *argument) {
    MarketState *state = argument;
    Market *market = &state->market;
    Policy *policy = &market->policy;
    archive_uint64(archive, &market->seed);
    policy->algorithm = archive_choice(archive, policy->algorithm, ALGORITHMS);
    archive_bool(archive, &policy->unseen_first);
    archive_int(archive, &policy->h);
    archive_double(archive, &market->half_life);
    archive_int64(archive, &market->round);
    archive_int64(archive, &market->imported_rounds);
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        archive_int64(archive, &market->sides[role].rewards);
        archive_members(archive, market, role);
    }
    for (Role role = AGENTS; role < SIDE_COUNT; role++)
        archive_beliefs(archive, market, role);
    archive_int(archive, &state->unfiled_count);
    archive_reports(archive, state->unfiled, state->unfiled_count);
}

static void archive_enrolments(Archive *archive, Enrolments *enrolments) {
    archive_int(archive, &enrolments->count);
    if (archive->loading)
        enrolments->list = NEW_ARRAY(archive->cx, Enrolment, enrolments->count);
    for (int k = 0; k < enrolments->count; k++)
        archive_enrolment(archive, &enrolments->list[k]);
}

static void archive_lessons(Archive *archive, Lessons *lessons) {
    archive_int64(archive, &lessons->reported);
    archive_int(archive, &lessons->count);
    if (archive->loading)
        lessons->list = NEW_ARRAY(archive->cx, Lesson, lessons->count);
    for (int k = 0; k < lessons->count; k++) {
        archive_int(archive, &lessons->list[k].rater);
        archive_observed(archive, &lessons->list[k].rewards);
    }
}

void market_archive_event(Archive *archive, Event *event) {
    int kind = event->kind;
    archive_int(archive, &kind);
    event->kind = kind;
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        if (kind == EVENT_MEMBERS)
            archive_enrolments(archive, &event->enrolments[role]);
        if (kind == EVENT_LESSONS)
            archive_lessons(archive, &event->lessons[role]);
    }
    if (kind == EVENT_LESSONS) {
        archive_bool(archive, &event->filed);
        archive_int(archive, &event->unfiled_count);
        if (archive->loading)
            event->unfiled = NEW_ARRAY(archive->cx, Report, event->unfiled_count);
        archive_reports(archive, event->unfiled, event->unfiled_count);
    }
    if (kind == EVENT_REMOVAL) {
        archive_int(archive, &event->removed_role);
        archive_int(archive, &event->removed_slot);
    }
}

void market_carry_out(Context *cx, MarketState *state, const Event *event) {
    Market *market = &state->market;
    if (event->filed)
        state->unfiled_count = 0;
    for (int k = 0; k < event->unfiled_count; k++)
        state->unfiled[state->unfiled_count++] = event->unfiled[k];
    if (event->kind == EVENT_ROUND)
        market_advance(market);
    if (event->kind == EVENT_REMOVAL)
        market_remove(market, event->removed_role, event->removed_slot);
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        for (int k = 0; k < event->enrolments[role].count; k++) {
            const Enrolment *enrolment = &event->enrolments[role].list[k];
            market_put(cx, market, role, enrolment->slot, enrolment->id, enrolment->member);
        }
        MarketSide *side = &market->sides[role];
        const Lessons *lessons = &event->lessons[role];
        side->rewards += lessons->reported;
        for (int k = 0; k < lessons->count; k++)
            beliefs_observe(cx, &side->beliefs, lessons->list[k].rater, &lessons->list[k].rewards);
        if (lessons->count > 0)
            beliefs_refit(cx, &side->beliefs);
    }
}

static int entries_of(const Member *member) {
    return member->prefers.count + member->candidates.count;
}

static void require_room(Context *cx, const Market *market, const Event *event) {
    int64_t entries = market->listed;
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        const MarketSide *side = &market->sides[role];
        entries += side->beliefs.pairs;
        for (int k = 0; k < event->enrolments[role].count; k++) {
            const Enrolment *enrolment = &event->enrolments[role].list[k];
            entries += entries_of(&enrolment->member);
            if (directory_has(&side->directory, enrolment->slot))
                entries -= entries_of(&side->members[enrolment->slot]);
        }
        for (int k = 0; k < event->lessons[role].count; k++) {
            const Lesson *lesson = &event->lessons[role].list[k];
            entries += !beliefs_find(&side->beliefs, lesson->rater, lesson->rewards.subject);
        }
    }
    if (entries > MAX_MARKET_ENTRIES)
        fail(cx, ERROR_TOO_LARGE,
             "A market holds at most %d observed pairs and list entries. Remove participants who "
             "have left, or split it.",
             MAX_MARKET_ENTRIES);
}

void market_decide(LiveRequest *request, const Market *market, Event *event) {
    require_room(request->cx, market, event);
    market_archive_event(request->event, event);
}

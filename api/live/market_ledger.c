// Pages of matches, and the ids that point into them.
#include "api/live/market_ledger.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_MATCHES = 64, ID_LENGTH = 48 }; // the first is part of the stored format

typedef struct Page {
    RecordKey key;
    bool changed;
    int count, round_count; // matches here, and in the whole round
    Match matches[PAGE_MATCHES];
} Page;

static char *put_digits(char *end, uint64_t number, unsigned base) {
    do
        *--end = "0123456789abcdef"[number % base];
    while (number /= base);
    return end;
}

// ROUND-INDEX-TAG, at the end of `text`. snprintf would take a tenth of a large round.
static const char *format_id(const Market *market, MatchId id, char text[ID_LENGTH]) {
    char *first = &text[ID_LENGTH - 1];
    *first = '\0';
    first = put_digits(first, ((market->seed + 1) * 0x9e3779b97f4a7c15) >> 48, 16);
    *--first = '-';
    first = put_digits(first, (uint32_t)id.index, 10);
    *--first = '-';
    return put_digits(first, (uint64_t)id.round, 10);
}

json_t *ledger_id_json(const Market *market, MatchId id) {
    char text[ID_LENGTH];
    return json_string(format_id(market, id, text));
}

bool ledger_parse_id(const Market *market, const char *text, MatchId *id) {
    char *end, canonical[ID_LENGTH];
    id->round = strtoll(text, &end, 10);
    id->index = *end ? (int)strtol(end + 1, NULL, 10) : NOBODY;
    return id->index >= 0 && strcmp(text, format_id(market, *id, canonical)) == 0;
}

static void archive_page(Archive *archive, Page *page) {
    archive_int(archive, &page->count);
    archive_int(archive, &page->round_count);
    for (Match *match = page->matches; match < page->matches + page->count; match++) {
        for (Role role = AGENTS; role < SIDE_COUNT; role++) {
            bool reported = !isnan(match->rewards[role]);
            archive_int(archive, &match->slots[role]);
            archive_bool(archive, &reported);
            if (reported)
                archive_double(archive, &match->rewards[role]);
            else
                match->rewards[role] = NAN;
        }
    }
}

static void write_page(LiveRequest *request, Page *page) {
    Archive archive = archive_to_save(request->cx, MARKET_VERSION);
    archive_page(&archive, page);
    request->record_write(request, page->key, archive_saved(&archive));
}

void ledger_add_round(LiveRequest *request, int64_t number, Round round) {
    Page page = {{RECORD_LEDGER, number, 0}};
    for (int k = 0; k < round.count; k++)
        page.round_count += round.placements[k].arm_slot != NOBODY;
    for (int k = 0; k < round.count; k++) {
        const Placement *placement = &round.placements[k];
        if (placement->arm_slot != NOBODY)
            page.matches[page.count++] =
                (Match){{placement->agent_slot, placement->arm_slot}, {NAN, NAN}};
        if (page.count == PAGE_MATCHES || (page.count > 0 && k + 1 == round.count)) {
            write_page(request, &page);
            page.key.part++;
            page.count = 0;
        }
    }
}

static void enter_report(Page *page, const Report *report) {
    page->matches[report->match.index % PAGE_MATCHES].rewards[report->role] = report->reward;
}

static Page *read_page(const Ledger *ledger, RecordKey key) {
    LiveRequest *request = ledger->request;
    Page *page = NEW(request->cx, Page);
    page->key = key;
    Bytes stored = request->record_read(request, key);
    if (stored.size) {
        Archive archive = archive_to_load(request->cx, stored, MARKET_VERSION);
        archive_page(&archive, page);
    }
    for (int k = 0; k < ledger->state->unfiled_count; k++) {
        const Report *report = &ledger->state->unfiled[k];
        if (report->match.round == key.number && report->match.index / PAGE_MATCHES == key.part)
            enter_report(page, report);
    }
    return page;
}

static Page *open_page(Ledger *ledger, MatchId id) {
    Context *cx = ledger->request->cx;
    const int64_t key[] = {id.round, id.index / PAGE_MATCHES};
    if (!ledger->opened)
        ledger->opened = json_object();
    const json_t *place = json_object_getn(ledger->opened, (const char *)key, sizeof key);
    if (place)
        return ledger->pages[json_integer_value(place)];
    if (ledger->count == ledger->room) {
        ledger->room = 2 * ledger->room + 4;
        Page **larger = NEW_ARRAY(cx, Page *, ledger->room);
        for (int k = 0; k < ledger->count; k++)
            larger[k] = ledger->pages[k];
        ledger->pages = larger;
    }
    json_object_setn_nocheck(ledger->opened, (const char *)key, sizeof key,
                             json_integer(ledger->count));
    return ledger->pages[ledger->count++] =
               read_page(ledger, (RecordKey){RECORD_LEDGER, key[0], key[1]});
}

int ledger_count(Ledger *ledger, int64_t round) {
    return open_page(ledger, (MatchId){round, 0})->round_count;
}

const Match *ledger_find(Ledger *ledger, MatchId id) {
    const Page *page = open_page(ledger, id);
    return id.index % PAGE_MATCHES < page->count ? &page->matches[id.index % PAGE_MATCHES] : NULL;
}

void ledger_report(Ledger *ledger, Report report) {
    Page *page = open_page(ledger, report.match);
    enter_report(page, &report);
    page->changed = true;
    if (ledger->report_count++ < FEW_REPORTS)
        ledger->reports[ledger->report_count - 1] = report;
}

void ledger_close(Ledger *ledger, Event *event) {
    const MarketState *state = ledger->state;
    if (ledger->report_count <= FEW_REPORTS) {
        if (state->unfiled_count + ledger->report_count <= MOST_UNFILED) {
            event->unfiled = ledger->reports;
            event->unfiled_count = (int)ledger->report_count;
            return;
        }
        for (int k = 0; k < state->unfiled_count; k++)
            open_page(ledger, state->unfiled[k].match)->changed = true;
        event->filed = true;
    }
    for (int k = 0; k < ledger->count; k++)
        if (ledger->pages[k]->changed)
            write_page(ledger->request, ledger->pages[k]);
}

bool ledger_both_remain(const Market *market, const Match *match, int64_t round) {
    for (Role role = AGENTS; role < SIDE_COUNT; role++) {
        const MarketSide *side = &market->sides[role];
        int slot = match->slots[role];
        if (!directory_has(&side->directory, slot) || side->members[slot].joined >= round)
            return false;
    }
    return true;
}

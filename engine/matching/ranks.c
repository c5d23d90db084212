// Which of their choices the participants of a matching got.
#include "engine/matching/stable.h"

#include "engine/core/statistics.h"

static PreferenceList list_of(const Side *side, int member) {
    if (side->lists)
        return side->lists[member];
    return (PreferenceList){side->utilities.cols, NULL, mat_row(side->utilities, member)};
}

// Adds the ranks of one member's partners, whose utilities are `held`. `beaten` is scratch.
static void tally(PreferenceList list, double *held, int count, int *beaten, Ranks *ranks) {
    stats_sort(held, (size_t)count);
    for (int k = 0; k <= count; k++)
        beaten[k] = 0;
    for (int k = 0; k < list.count; k++) {
        int low = 0, length = count;
        for (; length > 1; length -= length / 2)
            low += held[low + length / 2 - 1] < list.utility[k] ? length / 2 : 0;
        beaten[low + (held[low] < list.utility[k])]++;
    }
    for (int k = count, better = 0; k > 0; k--) {
        better += beaten[k];
        ranks->counts[better]++;
        ranks->length = MAX(ranks->length, better + 1);
    }
}

Ranks stable_ranks(Context *cx, const KnownMarket *market, const int *assignment, bool of_arms) {
    const Side *side = of_arms ? &market->arms : &market->agents;
    int others = of_arms ? market->agents.count : market->arms.count;
    Ranks ranks = {0, NEW_ARRAY(cx, int, others)};
    double *held = NEW_ARRAY(cx, double, others);
    int *beaten = NEW_ARRAY(cx, int, others + 1);
    for (int member = 0; member < side->count; member++) {
        context_poll(cx);
        PreferenceList list = list_of(side, member);
        int count = 0;
        for (int k = 0; k < list.count; k++) {
            int other = list.other ? list.other[k] : k;
            if (of_arms ? assignment[other] == member : assignment[member] == other)
                held[count++] = list.utility[k];
        }
        if (count > 0)
            tally(list, held, count, beaten, &ranks);
    }
    return ranks;
}

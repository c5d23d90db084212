// The stored form of a training run, and when to store it.
#include "api/search/checkpoint.h"

#include "api/search/settings.h"

enum { CHECKPOINT_VERSION = 1 };

// Between these, a crash costs a quarter of the time run at most.
#define SHORTEST_INTERVAL 0.25
#define LONGEST_INTERVAL 10.0

static void archive_spent(Archive *archive, Spent *spent) {
    archive_int64(archive, &spent->episodes);
    archive_int64(archive, &spent->steps);
}

static void archive_training(Archive *archive, Training *training) {
    archive_ars(archive, &training->ars);
    archive_spent(archive, &training->training);
    archive_spent(archive, &training->rough);
    archive_spent(archive, &training->evaluation);
    archive_int64(archive, &training->diverged);
    archive_int(archive, &training->rough_misses);
    archive_policy(archive, &training->best);
    archive_double(archive, &training->best_count);
    archive_int64(archive, &training->best_iteration);
    archive_double(archive, &training->score.mean);
    archive_double(archive, &training->score.std);
    archive_int(archive, &training->score.episodes);
    archive_int(archive, &training->score.diverged);
    archive_matrix(archive, &training->curve);
    archive_int(archive, &training->curve_points);
    archive_int64(archive, &training->probes);
    archive_int64(archive, &training->curve_stride);
}

Checkpointer checkpoint_resume(Context *cx, const Host *host, Training *training) {
    Bytes saved = host->checkpoint_load(cx, host);
    if (saved.size) {
        Archive archive = archive_to_load(cx, saved, CHECKPOINT_VERSION);
        archive_training(&archive, training);
    }
    double now = clock_seconds();
    return (Checkpointer){host, now, now + SHORTEST_INTERVAL};
}

void checkpoint_if_due(Context *cx, Training *training, void *checkpointer) {
    Checkpointer *timer = checkpointer;
    if (clock_seconds() < timer->due)
        return;
    Archive archive = archive_to_save(cx, CHECKPOINT_VERSION);
    archive_training(&archive, training);
    timer->host->checkpoint_save(cx, timer->host, archive_saved(&archive));
    double now = clock_seconds();
    timer->due = now + MIN(LONGEST_INTERVAL, MAX(SHORTEST_INTERVAL, (now - timer->started) / 4));
}

// Rows gather into chunks, which commit in the background while the next are parsed or computed.
//
// The writer and its chunks are on the heap because their owner may leave, as when a client drops,
// while chunks are still queued. The last of them to finish frees it.
#include "server/datasets/datasets.h"

#include "server/datasets/purge.h"
#include "server/stamp.h"
#include "server/thread.h"

#include <stdlib.h>

enum { CHUNK_BYTES = 512 << 10, MAX_QUEUED_CHUNKS = 16 };

typedef struct {
    Write write;
    DatasetWriter *writer;
    int64_t first_row;
    int row_count;
    double numbers[];
} Chunk;

struct DatasetWriter {
    Store *store;
    Id id;
    int64_t rows;
    Chunk *filling;
    bool spilled;                            // some chunk went ahead of the publication
    const char *name, *description, *labels; // once it is finished
    double created_at;

    pthread_mutex_t lock;
    pthread_cond_t chunk_finished;
    int queued;
    bool abandoned, failed;
    Error error;
};

static void abandon(void *argument) {
    DatasetWriter *writer = argument;
    free(writer->filling);
    if (writer->spilled)
        purge_chunks(writer->store, writer->id.text);
    pthread_mutex_lock(&writer->lock);
    writer->abandoned = true;
    bool last = writer->queued == 0;
    pthread_mutex_unlock(&writer->lock);
    if (last)
        free(writer);
}

DatasetWriter *dataset_writer_new(Context *cx, Store *store) {
    DatasetWriter *writer = heap_require(cx, malloc(sizeof *writer));
    *writer = (DatasetWriter){store, id_new("ds"), .lock = PTHREAD_MUTEX_INITIALIZER,
                              .chunk_finished = PTHREAD_COND_INITIALIZER};
    context_defer(cx, abandon, writer);
    return writer;
}

const char *dataset_writer_id(const DatasetWriter *writer) {
    return writer->id.text;
}

static void insert_chunk(Context *cx, Db *db, void *argument) {
    const Chunk *chunk = argument;
    db_run(cx, db,
           SQL("INSERT INTO dataset_chunks (dataset, first_row, row_count, numbers)"
               " VALUES (?, ?, ?, ?)",
               sql_text(chunk->writer->id.text), sql_int(chunk->first_row),
               sql_int(chunk->row_count),
               sql_blob((Bytes){chunk->numbers, chunk->write.bulk_bytes})));
}

static void on_chunk_finished(Write *write) {
    Chunk *chunk = write->argument;
    DatasetWriter *writer = chunk->writer;
    pthread_mutex_lock(&writer->lock);
    if (write->failed && !writer->failed) {
        writer->failed = true;
        writer->error = write->error;
    }
    bool last = --writer->queued == 0 && writer->abandoned;
    pthread_cond_signal(&writer->chunk_finished);
    pthread_mutex_unlock(&writer->lock);
    free(chunk);
    if (last)
        free(writer);
}

static void queue_chunk(DatasetWriter *writer) {
    pthread_mutex_lock(&writer->lock);
    writer->queued++;
    pthread_mutex_unlock(&writer->lock);
    store_submit(writer->store, &writer->filling->write);
    writer->filling = NULL;
    writer->spilled = true;
}

static void wait_until_queued(Context *cx, DatasetWriter *writer, int most) {
    pthread_mutex_lock(&writer->lock);
    while (writer->queued > most)
        pthread_cond_wait(&writer->chunk_finished, &writer->lock);
    bool failed = writer->failed;
    pthread_mutex_unlock(&writer->lock);
    if (failed)
        fail_with(cx, &writer->error);
}

void dataset_writer_append(Context *cx, DatasetWriter *writer, Matrix rows) {
    size_t row_bytes = (size_t)rows.cols * sizeof(double);
    int capacity = (int)MAX(CHUNK_BYTES / row_bytes, 1);
    for (int done = 0; done < rows.rows;) {
        Chunk *chunk = writer->filling;
        if (!chunk) {
            chunk = writer->filling =
                heap_require(cx, malloc(sizeof *chunk + (size_t)capacity * row_bytes));
            *chunk = (Chunk){{insert_chunk, chunk, 0, on_chunk_finished}, writer, writer->rows};
        }
        int count = MIN(capacity - chunk->row_count, rows.rows - done);
        memcpy((char *)chunk->numbers + chunk->write.bulk_bytes, mat_row(rows, done),
               (size_t)count * row_bytes);
        chunk->write.bulk_bytes += (size_t)count * row_bytes;
        chunk->row_count += count;
        writer->rows += count;
        done += count;
        if (chunk->row_count == capacity) {
            queue_chunk(writer);
            wait_until_queued(cx, writer, MAX_QUEUED_CHUNKS);
        }
    }
}

void dataset_writer_finish(Context *cx, DatasetWriter *writer, const char *name,
                           json_t *description, double created_at) {
    const json_t *labels = json_object_get(description, "labels");
    writer->labels = labels ? json_to_text(cx, labels).data : NULL;
    json_object_del(description, "labels");
    writer->description = json_to_text(cx, description).data;
    writer->name = name;
    writer->created_at = created_at;
    wait_until_queued(cx, writer, 0);
}

void dataset_writer_publish(Context *cx, Db *db, const DatasetWriter *writer) {
    if (writer->filling) // so a small data set takes one commit
        insert_chunk(cx, db, writer->filling);
    db_run(cx, db,
           SQL("INSERT INTO datasets (id, name, created_at, description, labels)"
               " VALUES (?, ?, ?, ?, ?)",
               sql_text(writer->id.text), sql_text(writer->name), sql_real(writer->created_at),
               sql_text(writer->description), sql_text(writer->labels)));
}

// The rows and columns of one or more data sets, as the log that a fit or a prediction reads.
#pragma once

#include "api/params.h"
#include "engine/identify/log.h"

enum { MAX_SOURCE_DATASETS = 1000, MAX_SOURCE_COLUMNS = 600 };

#define SAME_RATE 0.05 // the relative difference within which two sample times agree

// Rows for a job's field table.
#define SOURCE_FIELDS                                                                              \
    {"dataset", FIELD_DATASET, "The log: a data set, or several as separate experiments.",         \
     ONE_OR_LIST, .required = true},                                                               \
        {"trajectory", FIELD_TEXT, "A column whose value changes where a new run begins."},        \
        {"time", FIELD_TEXT,                                                                       \
         "A column of numbers or timestamps. It sets dt, and a gap ends a run."},                  \
    {                                                                                              \
        "rows", FIELD_INTEGER, "[first, end), from 0: the rows to use of each data set.", LIST,    \
            .min = 0, .max = INFINITY                                                              \
    }

// Column names, and the member of the request that is at fault if one is unknown.
typedef struct {
    const char *field;
    const char *const *names;
    int count;
} ColumnList;

ColumnList source_columns(Params params, const char *field);

typedef struct {
    Dataset dataset;
    int64_t first, end;   // its rows
    int64_t before;       // rows of the log that come before it
    int *columns;         // the outputs, then the inputs
    int trajectory, time; // -1 for none
    double step;          // the usual one of `time`
} SourcePart;

typedef struct {
    Params params;
    int count;
    SourcePart *parts;
    Log log; // named as the first data set spells its columns

    // Set by `source_open`, from `time`.
    double dt;
    int64_t gaps;
} Source;

// Reads SOURCE_FIELDS and finds the columns, without reading a row.
Source *source_read(Params params, ColumnList outputs, ColumnList inputs);
// Checks `time` if there is one, and returns the log.
Log source_open(Source *source);
// The row of its data set that a row of the log is.
int64_t source_row(const Source *source, int64_t row);

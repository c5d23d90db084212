-- Times are seconds since 1970, UTC. `position` orders rows by creation, and is the paging cursor.

CREATE TABLE datasets (
    position    INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    name        TEXT,
    created_at  REAL NOT NULL,
    description TEXT NOT NULL,  -- JSON: {columns, rows, ...}
    labels      TEXT            -- JSON: the values of its text columns, which may be many
) STRICT;

-- Row-major little-endian doubles. Chunks whose data set has no row above are being written, or
-- waiting to be removed.
CREATE TABLE dataset_chunks (
    id        INTEGER PRIMARY KEY,
    dataset   TEXT NOT NULL,
    first_row INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    numbers   BLOB NOT NULL,
    UNIQUE (dataset, first_row)
) STRICT;

CREATE TABLE jobs (
    position         INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT NOT NULL UNIQUE,
    type             TEXT NOT NULL,
    status           TEXT NOT NULL
        CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    seed             INTEGER NOT NULL,
    timeout          REAL,
    label            TEXT,
    parent           TEXT REFERENCES jobs (id) ON DELETE CASCADE,
    expected_seconds REAL NOT NULL,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    crashes          INTEGER NOT NULL DEFAULT 0,  -- since its last checkpoint
    progress         REAL NOT NULL DEFAULT 0,
    error            TEXT,                        -- JSON: a problem document
    compute_seconds  REAL,
    peak_bytes       INTEGER,
    created_at       REAL NOT NULL,
    started_at       REAL,
    finished_at      REAL
) STRICT;
CREATE INDEX jobs_by_status ON jobs (status);
CREATE INDEX jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL;

-- What may be large stays out of the row whose status changes. `echo` is `params` with its bulky
-- values summarised, and is absent when there are none.
CREATE TABLE job_documents (
    job  TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('params', 'echo', 'result', 'checkpoint')),
    body BLOB NOT NULL,
    PRIMARY KEY (job, kind)
) STRICT;

-- The data sets and jobs that an unfinished job needs.
CREATE TABLE pins (
    job    TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    target TEXT NOT NULL,
    PRIMARY KEY (job, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX pins_by_target ON pins (target);

CREATE TABLE idempotency_keys (
    path        TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint BLOB NOT NULL,  -- SHA-256 of the body
    created_at  REAL NOT NULL,
    status      INTEGER NOT NULL,
    reply       BLOB NOT NULL,
    PRIMARY KEY (path, key)
) STRICT;
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- The latest attempt at each job that a worker has claimed. With it, the worker carries on through
-- a restart of the daemon.
CREATE TABLE attempts (
    job     TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    attempt TEXT NOT NULL,
    worker  TEXT,              -- null once the worker has left
    release TEXT NOT NULL,
    crashes INTEGER NOT NULL,  -- workers that the job crashed since its last checkpoint
    losses  INTEGER NOT NULL   -- workers that vanished with it since then
) STRICT, WITHOUT ROWID;

-- One row: the queue that the last run made on the broker, for the next to remove.
CREATE TABLE broker_queue (
    name TEXT NOT NULL
) STRICT;

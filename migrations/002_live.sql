-- Markets and learners. Each is a snapshot, the events since it, and records.

CREATE TABLE live_resources (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE, -- null once it is deleted, until its other rows are gone
    type TEXT NOT NULL,
    label TEXT,
    seed INTEGER NOT NULL,
    created REAL NOT NULL,
    sequence INTEGER NOT NULL DEFAULT 0, -- counts its changes
    snapshot INTEGER NOT NULL DEFAULT 0  -- the sequence of its latest complete snapshot
);

CREATE TABLE live_snapshots (
    resource INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (resource, sequence, part)
);

CREATE TABLE live_events (
    resource INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (resource, sequence)
);

CREATE TABLE live_records (
    resource INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    number INTEGER NOT NULL,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (resource, kind, number, part)
);

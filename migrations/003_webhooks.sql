-- The outbox. A row is made with its job, becomes due in the commit that ends the job, and outlives
-- the job until it has been delivered or given up.
CREATE TABLE webhooks (
    job        TEXT PRIMARY KEY,
    url        TEXT NOT NULL,
    status     TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    payload    TEXT,
    due_at     REAL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    last_error TEXT
) STRICT;
CREATE INDEX webhooks_by_due_time ON webhooks (due_at) WHERE due_at IS NOT NULL;

CREATE TRIGGER webhook_falls_due AFTER UPDATE OF finished_at ON jobs
WHEN old.finished_at IS NULL AND new.finished_at IS NOT NULL
BEGIN
    UPDATE webhooks
    SET due_at = new.finished_at,
        payload = json_object(
            'type', 'job.' || new.status,
            'timestamp', strftime('%Y-%m-%dT%H:%M:%fZ', new.finished_at, 'unixepoch'),
            'data', json_object('id', new.id, 'type', new.type, 'status', new.status,
                                'label', new.label, 'error', json(new.error)))
    WHERE job = new.id;
END;

CREATE TRIGGER webhook_goes_with_its_job AFTER DELETE ON jobs
BEGIN
    DELETE FROM webhooks WHERE job = old.id AND due_at IS NULL;
END;

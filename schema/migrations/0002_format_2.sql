-- Commands that only read, such as `wardroom verify`, do not migrate a folder, so they must not need what is added here.

-- Null if the token never expires.
ALTER TABLE tokens ADD COLUMN expires_at INTEGER;
-- For a browser's token, what signed it in: another token's id, or a fingerprint of the admin token.
ALTER TABLE tokens ADD COLUMN signed_in_by TEXT;
-- Whether the work that a revoked token started or claimed had to end with it.
ALTER TABLE tokens ADD COLUMN work_stopped INTEGER NOT NULL DEFAULT 0;

-- In format 1 every revocation ended the token's work.
UPDATE tokens SET work_stopped = 1 WHERE revoked_at IS NOT NULL;

-- Format 1 did not record which admin token signed a browser in. Those browsers are signed out, and their work goes on.
UPDATE tokens SET signed_in_by = 'unknown', revoked_at = coalesce(revoked_at, unixepoch() * 1000)
WHERE room_id IS NULL AND json_valid(grants) AND grants ->> 'kind' = 'operator' AND grants ->> 'name' = 'browser';

-- The id of each room's `n`th event, by which repeats and replays are recognised. Rows are only looked up by id, so
-- that is the key, and a line adds to one B-tree.
CREATE TABLE room_event_ids (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    id     TEXT NOT NULL,
    PRIMARY KEY (stream, id)
) STRICT, WITHOUT ROWID;

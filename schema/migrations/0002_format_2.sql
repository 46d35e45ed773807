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

-- The outbox gains the order of its rows' commits, and the stream that each row is for. No `seq` is used twice, so a
-- reader that has passed one misses no later row.
ALTER TABLE outbox RENAME TO unordered_outbox;
CREATE TABLE outbox (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    receiver TEXT NOT NULL,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_receiver ON outbox (receiver);
-- Format 1 delivered in the order of the keys. An assignment's or a wait's id has its root's after the prefix.
INSERT INTO outbox (receiver, body)
SELECT coalesce(CASE WHEN json_valid(body) THEN
           coalesce(body ->> 'room', 'as_' || substr(coalesce(body ->> 'id', body ->> 'wait_id'), 4, 26))
       END, key), body
FROM unordered_outbox ORDER BY key;
DROP TABLE unordered_outbox;

-- Finds one holder's tokens without reading the rest. All operators' tokens have one holder.
CREATE INDEX tokens_by_holder ON tokens (
    CASE WHEN NOT json_valid(grants) THEN NULL
         WHEN json_extract(grants, '$.kind') = 'operator' THEN ''
         ELSE json_extract(grants, '$.name') END
) WHERE room_id IS NULL;
CREATE INDEX units_unfinished ON units (person, stream) WHERE state <> 'ended';
CREATE INDEX units_held ON units (stream) WHERE state = 'held';
DROP INDEX waits_by_signal;
CREATE INDEX waits_by_signal ON waits (signal, person) WHERE signal IS NOT NULL;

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

-- What a stream stores: its events, and a room's media and vaults.
ALTER TABLE streams ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE streams SET bytes =
      (SELECT coalesce(sum(octet_length(body)), 0) FROM assignment_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body)), 0) FROM room_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body)), 0) FROM unit_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(media.bytes)), 0) FROM room_media media WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(text)), 0) FROM vaults WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body)), 0) FROM vault_papers WHERE stream = streams.id);

-- The sum of `streams.bytes` over each person's trees, rooms and units.
CREATE TABLE stored_bytes (
    person TEXT PRIMARY KEY,
    bytes  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO stored_bytes
SELECT person, sum(bytes) FROM (
    SELECT stream, person FROM roots WHERE n = 0
    UNION ALL SELECT stream, person FROM rooms WHERE n = 0
    UNION ALL SELECT stream, person FROM units WHERE n = 0
) JOIN streams ON id = stream GROUP BY person;

-- Has rows only while free pages may still hold deleted data. The rows are the zeros that overwrite those pages.
CREATE TABLE scrub (
    zeros BLOB NOT NULL
) STRICT;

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

-- Long values, as JSON. An event holds a reference in place of each, and its `hash` is then followed by a seal.
CREATE TABLE bodies (
    digest BLOB NOT NULL UNIQUE,
    owner  TEXT NOT NULL,
    json   TEXT NOT NULL
) STRICT;

-- The streams that refer to each body. A body is deleted with its last row here.
CREATE TABLE body_references (
    stream TEXT NOT NULL,
    digest BLOB NOT NULL,
    -- What the stream is charged for a step's content, which no event's size covers. It is 0 for what a room keeps of
    -- a tree's steps, and null for an event's own body.
    step_bytes INTEGER,
    PRIMARY KEY (stream, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX body_references_by_digest ON body_references (digest);

-- A stream's state after event `seq`, whose hash is `hash`. Any row may be deleted at any time.
CREATE TABLE snapshots (
    stream   TEXT NOT NULL UNIQUE,
    seq      INTEGER NOT NULL,
    hash     BLOB NOT NULL,
    version  TEXT NOT NULL,
    checksum BLOB NOT NULL,
    state    TEXT NOT NULL
) STRICT;

-- What listings show, so that they read no log. These are indexes: each row is the `n`th of its kind in its stream.

-- Only for a tree that is finished or long. Any other changes often, and is quickly folded.
CREATE TABLE root_records (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT;

-- Only the cards that wait on a person.
CREATE TABLE card_records (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    bot    TEXT NOT NULL,
    for_approvers INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT;
CREATE INDEX card_records_for_approvers ON card_records (stream, n, bot) WHERE for_approvers = 1;
CREATE INDEX notices_for_approvers ON notices (seq)
WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.approvers_of') END IS NOT NULL;

CREATE TABLE effect_records (
    stream     TEXT NOT NULL,
    n          INTEGER NOT NULL,
    assignment INTEGER NOT NULL,
    record     TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT;
CREATE INDEX effect_records_of_roots ON effect_records (stream, n) WHERE assignment = 0;

-- The steps of model bots that have ended, from which a thread's history is drawn in the order of `position`.
CREATE TABLE thread_steps (
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    thread_id TEXT NOT NULL,
    position  INTEGER NOT NULL,
    record    TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT;
CREATE INDEX thread_steps_in_order ON thread_steps (thread_id, position);

-- Has its row from when the server is asked to stop until the next has reconciled every tree.
CREATE TABLE orderly_stop (
    one INTEGER PRIMARY KEY CHECK (one = 1)
) STRICT;

-- While traces are on: the rowid of `assignment_events` up to which spans have been sent.
CREATE TABLE trace_cursor (
    one     INTEGER PRIMARY KEY CHECK (one = 1),
    through INTEGER NOT NULL
) STRICT;

-- The rest of this migration needs each stream folded. The server does that in the order of their ids before it is
-- ready, and keeps its place here. The row is deleted at the end.
CREATE TABLE migration (
    one     INTEGER PRIMARY KEY CHECK (one = 1),
    through TEXT NOT NULL
) STRICT;
INSERT INTO migration SELECT 1, '' FROM streams LIMIT 1;

-- The id of each room's `n`th event, by which repeats and replays are recognised. Rows are only looked up by id, so
-- that is the key, and a line adds to one B-tree.
CREATE TABLE room_event_ids (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    id     TEXT NOT NULL,
    PRIMARY KEY (stream, id)
) STRICT, WITHOUT ROWID;

-- The events of each chat room that everyone sees as lines, by which its history is paged. A chat room has a row from
-- its first commit on, for its owner's join, and no other room has any.
CREATE TABLE chat_lines (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;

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
-- Customers' tokens. They are many, and are deleted soon after they expire.
CREATE INDEX customer_tokens_by_expiry ON tokens (expires_at)
WHERE CASE WHEN json_valid(grants)
           THEN json_extract(grants, '$.kind') = 'person' AND json_extract(grants, '$.bots') IS NOT NULL ELSE 0 END;
CREATE INDEX units_unfinished ON units (person, stream) WHERE state <> 'ended';
CREATE INDEX units_held ON units (stream) WHERE state = 'held';
DROP INDEX waits_by_signal;
CREATE INDEX waits_by_signal ON waits (signal, person) WHERE signal IS NOT NULL;

-- What a stream stores: its events, each with 250 bytes for its rows, and a room's media, vaults and tokens.
ALTER TABLE streams ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE streams SET bytes =
      (SELECT coalesce(sum(octet_length(body) + 250), 0) FROM assignment_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body) + 250), 0) FROM room_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body) + 250), 0) FROM unit_events WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(media.bytes)), 0) FROM room_media media WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(text)), 0) FROM vaults WHERE stream = streams.id)
    + (SELECT coalesce(sum(octet_length(body)), 0) FROM vault_papers WHERE stream = streams.id)
    + (SELECT count(*) * 400 FROM tokens WHERE room_id = streams.id);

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

-- The answers that belong to no stream, and are charged to `person` until they expire.
ALTER TABLE idempotency ADD COLUMN person TEXT;
CREATE TABLE answer_bytes (
    person TEXT PRIMARY KEY,
    bytes  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE TRIGGER charge_answer AFTER INSERT ON idempotency WHEN new.person IS NOT NULL BEGIN
    INSERT INTO answer_bytes VALUES (new.person, octet_length(new.answer) + 250)
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER refund_answer AFTER DELETE ON idempotency WHEN old.person IS NOT NULL BEGIN
    UPDATE answer_bytes SET bytes = bytes - octet_length(old.answer) - 250 WHERE person = old.person;
    DELETE FROM answer_bytes WHERE person = old.person AND bytes = 0;
END;

-- Whose work an answer tells of, so that it is erased with them. It outlives that work's stream.
ALTER TABLE idempotency ADD COLUMN owner TEXT;
UPDATE idempotency SET owner = (SELECT person FROM roots WHERE stream = substr(answer, instr(answer, 'as_'), 29));
CREATE INDEX idempotency_by_owner ON idempotency (owner) WHERE owner IS NOT NULL;

-- What each person has spent through each bot. `at` begins a day in UTC, or a period of `limits.person_spend` within
-- one. Costs are in whole billionths of `currency`, which is empty for calls with no cost. Retention leaves these rows,
-- and an erased person's go to the empty name.
CREATE TABLE spend (
    person        TEXT NOT NULL,
    at            INTEGER NOT NULL,
    bot           TEXT NOT NULL,
    currency      TEXT NOT NULL,
    cost          REAL NOT NULL,
    -- The part of `cost` that no provider reported.
    estimated     REAL NOT NULL,
    model_calls   INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (person, at, bot, currency)
) STRICT, WITHOUT ROWID;
CREATE INDEX spend_by_time ON spend (at);

-- The people whose erasure has begun and has yet to finish.
CREATE TABLE erasures (
    person TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- A fork is the operator's, and so is all work that comes of it. This says whose work each such tree has copied.
-- Retention leaves these rows, since a later tree may descend from a pruned one.
CREATE TABLE fork_subjects (
    stream TEXT PRIMARY KEY,
    person TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX fork_subjects_by_person ON fork_subjects (person);

-- Finds the runtimes' tokens that work for one person.
CREATE INDEX tokens_by_person ON tokens (CASE WHEN json_valid(grants) THEN json_extract(grants, '$.person') END)
WHERE room_id IS NULL;

-- Has rows only while free pages may still hold deleted data. The rows are the zeros that overwrite those pages.
CREATE TABLE scrub (
    zeros BLOB NOT NULL
) STRICT;

-- Three more indexes, for filters on roots. `n` counts a root's keys, in their order.
CREATE TABLE root_metadata (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    key    TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX root_metadata_by_value ON root_metadata (key, value, stream);

-- Only the assignments that failed or were cancelled, at any depth.
CREATE TABLE unsuccessful_assignments (
    stream  TEXT NOT NULL,
    n       INTEGER NOT NULL,
    status  TEXT NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX unsuccessful_assignments_by_status ON unsuccessful_assignments (status, stream);
CREATE INDEX unsuccessful_assignments_by_outcome ON unsuccessful_assignments (outcome, stream);

-- `source` is the root from one of whose steps a fork starts.
CREATE TABLE forks (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX forks_by_source ON forks (source, stream);

-- The trees that are part of a person's own conversations. `at` is when something was last said in one's root.
CREATE TABLE conversation_roots (
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    thread_id TEXT NOT NULL,
    person    TEXT NOT NULL,
    bot       TEXT NOT NULL,
    name      TEXT,
    at        INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX conversation_roots_by_thread ON conversation_roots (thread_id, stream);

-- One row for each thread of `conversation_roots`, so that a page of threads reads no more than its own rows.
CREATE TABLE conversations (
    thread_id  TEXT PRIMARY KEY,
    person     TEXT NOT NULL,
    bot        TEXT NOT NULL,
    name       TEXT,
    updated_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX conversations_by_person ON conversations (person, updated_at, thread_id);
CREATE INDEX conversations_by_bot ON conversations (person, bot, updated_at, thread_id);
CREATE TRIGGER extend_conversation AFTER INSERT ON conversation_roots BEGIN
    INSERT INTO conversations VALUES (new.thread_id, new.person, new.bot, new.name, new.at)
    ON CONFLICT DO UPDATE SET name = coalesce(name, excluded.name), updated_at = max(updated_at, excluded.updated_at);
END;
CREATE TRIGGER touch_conversation AFTER UPDATE OF at ON conversation_roots BEGIN
    UPDATE conversations SET updated_at = new.at WHERE thread_id = new.thread_id AND updated_at < new.at;
END;
CREATE TRIGGER drop_empty_conversation AFTER DELETE ON conversation_roots BEGIN
    DELETE FROM conversations WHERE thread_id = old.thread_id
    AND NOT EXISTS (SELECT 1 FROM conversation_roots WHERE thread_id = old.thread_id);
END;

-- The search index, which follows the logs in the background. A part stands for a run of one stream's events. Its `id`
-- begins with the time in its stream's id, and is its rowid in that log's FTS5 table. `terms` are the hashes of its
-- words, which FTS5 must be given again to delete them.
CREATE TABLE search_parts (
    id        INTEGER PRIMARY KEY,
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq  INTEGER NOT NULL,
    terms     BLOB NOT NULL
) STRICT;
CREATE VIRTUAL TABLE root_terms USING fts5(terms, content = '', columnsize = 0, detail = none, tokenize = ascii);
CREATE VIRTUAL TABLE room_terms USING fts5(terms, content = '', columnsize = 0, detail = none, tokenize = ascii);
CREATE VIRTUAL TABLE unit_terms USING fts5(terms, content = '', columnsize = 0, detail = none, tokenize = ascii);
-- Without this, FTS5 only marks a deleted room's terms, and drops them at some later merge.
INSERT INTO room_terms (room_terms, rank) VALUES ('secure-delete', 1);

-- For each table of events, the rowid up to which it is indexed.
CREATE TABLE search_progress (
    events  TEXT PRIMARY KEY,
    through INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO search_progress VALUES ('assignment_events', 0), ('room_events', 0), ('unit_events', 0);

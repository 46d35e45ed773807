-- Times are milliseconds since the Unix epoch. Ids begin with their time, so new rows land on the same few pages.

-- The logs. `hash` chains each event to the one before it in its stream. They keep their rowids, so that a commit's
-- events share the table's last pages whatever their streams.

CREATE TABLE streams (
    id      TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    hash    BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE assignment_events (
    stream TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (stream, seq)
) STRICT;

CREATE TABLE room_events (
    stream TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (stream, seq)
) STRICT;

CREATE TABLE unit_events (
    stream TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (stream, seq)
) STRICT;

-- Indexes over the logs. Each row is the `n`th of its kind in its stream, and `wardroom verify` rebuilds them all.

CREATE TABLE roots (
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    person    TEXT NOT NULL,
    bot       TEXT NOT NULL,
    status    TEXT NOT NULL,
    outcome   TEXT,
    live      INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX roots_by_person ON roots (person, stream);
CREATE INDEX roots_by_bot ON roots (bot, stream);
CREATE INDEX roots_live ON roots (stream) WHERE live = 1;
CREATE INDEX roots_unsuccessful ON roots (stream) WHERE outcome <> 'done';

-- Only what never changes, so that each row is written once.
CREATE TABLE assignments (
    stream      TEXT NOT NULL,
    n           INTEGER NOT NULL,
    bot         TEXT NOT NULL,
    thread_id   TEXT NOT NULL,
    thread_kind TEXT NOT NULL,
    person      TEXT NOT NULL,
    outsider    TEXT NOT NULL,
    sender      TEXT,
    retry_of    TEXT,
    created_at  INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX assignments_by_thread ON assignments (thread_id, created_at);
CREATE INDEX assignments_by_retry ON assignments (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX assignments_by_sender ON assignments (sender, person, outsider, thread_id) WHERE sender IS NOT NULL;

CREATE TABLE closed_threads (
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    thread_id TEXT NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX closed_threads_by_thread ON closed_threads (thread_id, at);

CREATE TABLE effects (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    person TEXT NOT NULL,
    state  TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX effects_by_state ON effects (state);

-- Only the cards that wait on a person.
CREATE TABLE cards (
    stream     TEXT NOT NULL,
    n          INTEGER NOT NULL,
    person     TEXT NOT NULL,
    for_chiefs INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX cards_by_person ON cards (person);

-- Only the items that an external runtime has yet to acknowledge. A bot's items are read from its tree.
CREATE TABLE inbox (
    stream   TEXT NOT NULL,
    n        INTEGER NOT NULL,
    person   TEXT NOT NULL,
    outsider TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX inbox_by_reader ON inbox (person, outsider);

-- Only the waits that are open.
CREATE TABLE waits (
    stream    TEXT NOT NULL,
    n         INTEGER NOT NULL,
    person    TEXT NOT NULL,
    outsider  TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    signal    TEXT,
    idle      TEXT,
    deadline  INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX waits_by_thread ON waits (thread_id);
CREATE INDEX waits_by_audience ON waits (person, outsider);
CREATE INDEX waits_by_signal ON waits (signal) WHERE signal IS NOT NULL;

-- Only the trees that a restore holds, and that have work or a wait left.
CREATE TABLE held_roots (
    stream   TEXT NOT NULL,
    n        INTEGER NOT NULL,
    taken_at INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;

CREATE TABLE rooms (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    person TEXT NOT NULL,
    ref    TEXT,
    goal   TEXT NOT NULL,
    opened INTEGER NOT NULL,
    closes INTEGER NOT NULL,
    phase  TEXT NOT NULL,
    -- When the room next acts by itself. Null once it has ended.
    alarm  INTEGER,
    -- The names of the bots that sit in it, as a JSON list. Null if there are none, and once it has ended.
    bots   TEXT,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX rooms_by_alarm ON rooms (alarm) WHERE alarm IS NOT NULL;
CREATE INDEX rooms_by_person ON rooms (person, stream);
CREATE INDEX rooms_by_ref ON rooms (ref, stream) WHERE ref IS NOT NULL;
CREATE INDEX rooms_by_phase ON rooms (phase, stream);
CREATE INDEX rooms_with_bots ON rooms (person, stream) WHERE bots IS NOT NULL;

-- The holds that stand. `person` opened the room, and all of their rooms know a resource by the same name.
CREATE TABLE holds (
    stream   TEXT NOT NULL,
    n        INTEGER NOT NULL,
    person   TEXT NOT NULL,
    resource TEXT NOT NULL,
    starts   INTEGER NOT NULL,
    ends     INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_resource ON holds (person, resource, ends);

CREATE TABLE room_media (
    stream     TEXT NOT NULL,
    hash       BLOB NOT NULL,
    media_type TEXT NOT NULL,
    bytes      BLOB NOT NULL,
    PRIMARY KEY (stream, hash)
) STRICT;

-- `repo` is in lower case. `open` is that of its pull request, and `active` says that it needs a driver.
CREATE TABLE units (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    person TEXT NOT NULL,
    forge  TEXT NOT NULL,
    repo   TEXT NOT NULL,
    base   TEXT NOT NULL,
    pr     INTEGER,
    open   INTEGER NOT NULL,
    state  TEXT NOT NULL,
    ending TEXT,
    active INTEGER NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX units_by_person ON units (person, stream);
CREATE INDEX units_by_pull ON units (repo, pr);
CREATE INDEX units_active ON units (stream) WHERE active = 1;

-- The branches, pull requests and plans that units own. The writer turns away an append that claims another's.
CREATE TABLE claims (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    unit   TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX claims_by_target ON claims (target);

CREATE TABLE unit_effects (
    stream TEXT NOT NULL,
    n      INTEGER NOT NULL,
    person TEXT NOT NULL,
    state  TEXT NOT NULL,
    PRIMARY KEY (stream, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX unit_effects_by_state ON unit_effects (state);

-- The index over all streams in the order of their commits. No row is ever removed, so `seq` has no gaps and is
-- never used twice. The rows of a stream that was deleted or pruned are emptied.
CREATE TABLE notices (
    seq    INTEGER PRIMARY KEY,
    person TEXT NOT NULL,
    body   TEXT,
    stream TEXT
) STRICT;
CREATE INDEX notices_by_person ON notices (person);
CREATE INDEX notices_by_stream ON notices (stream) WHERE stream IS NOT NULL;

-- What lives outside the logs.

-- What one stream owes another. A row goes in the transaction in which its receiver commits it.
CREATE TABLE outbox (
    key  TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- An answer has several parts when several streams gave it, as with a claim of many turns.
CREATE TABLE idempotency (
    key         BLOB NOT NULL,
    part        INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    salt        BLOB NOT NULL,
    at          INTEGER NOT NULL,
    answer      TEXT NOT NULL,
    UNIQUE (key, part)
) STRICT;
CREATE INDEX idempotency_by_age ON idempotency (at);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       BLOB NOT NULL UNIQUE,
    room_id    TEXT,
    -- The seat with whose token it goes: that token itself, and the invitation that it lent.
    seat       TEXT,
    grants     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_room ON tokens (room_id);

-- The last notice that the receiver in `[notify]` has taken.
CREATE TABLE notices_posted (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    seq INTEGER NOT NULL
) STRICT;

-- How far each configured routine has come, and its latest runs. A run that starts is written with its root.
CREATE TABLE routines (
    name      TEXT PRIMARY KEY,
    schedule  TEXT NOT NULL,
    through   INTEGER NOT NULL,
    last_root TEXT,
    runs      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE routine_runs (
    name      TEXT NOT NULL,
    n         INTEGER NOT NULL,
    due       INTEGER NOT NULL,
    first_due INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    state     TEXT NOT NULL,
    root      TEXT,
    PRIMARY KEY (name, n)
) STRICT, WITHOUT ROWID;
CREATE INDEX routine_runs_by_root ON routine_runs (root) WHERE root IS NOT NULL;

CREATE TABLE worker_state (
    assignment_id TEXT PRIMARY KEY,
    state         TEXT NOT NULL
) STRICT;

-- The Ed25519 secret keys of a room's host and of its hosted seats.
CREATE TABLE room_keys (
    stream TEXT NOT NULL,
    sender TEXT NOT NULL,
    secret BLOB NOT NULL,
    PRIMARY KEY (stream, sender)
) STRICT, WITHOUT ROWID;

-- The lines that a seat alone may read. Each row was written with the contentless event `seq`.
CREATE TABLE vaults (
    stream TEXT NOT NULL,
    seat   TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    voice  TEXT NOT NULL,
    text   TEXT NOT NULL,
    PRIMARY KEY (stream, seat, seq)
) STRICT, WITHOUT ROWID;

-- The rest of a seat's vault as JSON: its brief, its whisper and its advice. `seq` is the event that last changed it.
CREATE TABLE vault_papers (
    stream TEXT NOT NULL,
    seat   TEXT NOT NULL,
    seq    INTEGER NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (stream, seat)
) STRICT, WITHOUT ROWID;

-- What an engine keeps of a conversation between its turns, such as a model's history.
CREATE TABLE thread_memory (
    thread_id TEXT NOT NULL,
    n         INTEGER NOT NULL,
    body      TEXT NOT NULL,
    UNIQUE (thread_id, n)
) STRICT;

-- A backup has this row, and keeps it until a server has held all that was unfinished in it.
CREATE TABLE backup (
    one      INTEGER PRIMARY KEY CHECK (one = 1),
    taken_at INTEGER NOT NULL
) STRICT;

-- Streams that no longer exist, and whose events are being deleted a few at a time.
CREATE TABLE pruned (
    stream TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Written and emptied to learn whether a disk that failed has room again.
CREATE TABLE ballast (
    bytes BLOB NOT NULL
) STRICT;

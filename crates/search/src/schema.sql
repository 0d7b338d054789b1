-- Times are milliseconds since the Unix epoch. Lines are counted from 1.

-- The lane's time when all its sessions were last read, or 0 if they must be looked at again.
CREATE TABLE lane (stamp INTEGER NOT NULL);
INSERT INTO lane VALUES (0);

CREATE TABLE session (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    title TEXT,
    branch TEXT,
    model TEXT,
    parent TEXT,
    started_at INTEGER,
    updated_at INTEGER,
    -- How good the source of the fields above is. See `source`.
    rank INTEGER NOT NULL DEFAULT -1,
    -- The time of its folder in the corpus when that was read, or 0 if it must be read again.
    stamp INTEGER,
    UNIQUE (name, agent)
);

-- A transcript: a file of the corpus, or of a checkpoint.
CREATE TABLE source (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    -- The file's id in the corpus, or else the checkpoint's id, a slash and a path.
    name TEXT NOT NULL,
    place TEXT NOT NULL,
    -- A turn is read from the source with the highest: the corpus, and then the later one.
    rank INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    length INTEGER NOT NULL DEFAULT 0,
    -- Where the next reading begins, and what it must know there.
    bookmark TEXT,
    UNIQUE (session, name)
);

CREATE TABLE turn (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    -- The same in every copy, even one that was redacted by other rules.
    key INTEGER NOT NULL,
    -- Of all its prompt too. Turns of different sessions are one if they agree in this.
    likeness INTEGER NOT NULL,
    -- The latest time so far in its source, which orders turns even if the clock went back.
    position INTEGER NOT NULL,
    time INTEGER,
    -- The start of its prompt, and a hash of that. What precedes the first prompt has neither.
    prompt TEXT,
    prompt_key INTEGER,
    -- Null if only its prompt was shared.
    source INTEGER,
    line INTEGER NOT NULL,
    UNIQUE (session, key)
);
CREATE INDEX bare_turn ON turn (session, prompt_key) WHERE source IS NULL;

CREATE TABLE touch (
    turn INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (turn, path)
) WITHOUT ROWID;

-- Some passages, compressed together.
CREATE TABLE page (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

CREATE TABLE passage (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL UNIQUE,
    role INTEGER NOT NULL,
    page INTEGER NOT NULL,
    start INTEGER NOT NULL,
    length INTEGER NOT NULL
);

CREATE TABLE mention (
    passage INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    time INTEGER,
    PRIMARY KEY (passage, turn)
) WITHOUT ROWID;

-- Where checkpoints come from, and how far each place has been read.
CREATE TABLE shelf (
    id INTEGER PRIMARY KEY,
    dir BLOB NOT NULL,
    name TEXT NOT NULL,
    version TEXT,
    memo TEXT,
    -- Whether any text has come from it.
    has_text INTEGER NOT NULL DEFAULT 0,
    UNIQUE (dir, name)
);

CREATE TABLE slot (
    session INTEGER NOT NULL,
    checkpoint TEXT NOT NULL,
    number INTEGER NOT NULL,
    shelf INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    origin TEXT,
    is_foreign INTEGER NOT NULL,
    -- JSON: the keys of its prompts, and the lines of its story.
    prompts TEXT NOT NULL,
    story TEXT NOT NULL,
    agent_lines INTEGER,
    committed_lines INTEGER,
    PRIMARY KEY (session, checkpoint, number, shelf)
) WITHOUT ROWID;
CREATE INDEX slot_of_checkpoint ON slot (checkpoint);

-- One response of a model, or all that a slot with no transcript reports.
CREATE TABLE charge (
    key INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    is_copy INTEGER NOT NULL,
    -- For a slot's report: the turn with which it goes once a transcript has that.
    turn INTEGER,
    quarter INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_subagent INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_creation INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    -- The part of `cache_creation` that is kept for an hour.
    hour_cache INTEGER NOT NULL,
    -- The greatest of the lengths at which prices rise that its prompt exceeds, or 0.
    above INTEGER NOT NULL
);
CREATE INDEX charge_of_turn ON charge (turn) WHERE turn IS NOT NULL;

-- The charges, summed up by the quarter of an hour, at which a day begins in every time zone.
CREATE TABLE spending (
    session INTEGER NOT NULL,
    quarter INTEGER NOT NULL,
    model TEXT NOT NULL,
    is_subagent INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cache_creation INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    hour_cache INTEGER NOT NULL,
    above INTEGER NOT NULL,
    PRIMARY KEY (session, quarter, model, is_subagent, above)
) WITHOUT ROWID;

CREATE TRIGGER charged AFTER INSERT ON charge BEGIN
    INSERT INTO spending
    VALUES (new.session, new.quarter, new.model, new.is_subagent, new.calls, new.input,
        new.cache_creation, new.cache_read, new.output, new.hour_cache, new.above)
    ON CONFLICT DO UPDATE SET calls = calls + new.calls, input = input + new.input,
        cache_creation = cache_creation + new.cache_creation,
        cache_read = cache_read + new.cache_read, output = output + new.output,
        hour_cache = hour_cache + new.hour_cache;
END;

CREATE TRIGGER refunded AFTER DELETE ON charge BEGIN
    UPDATE spending SET calls = calls - old.calls, input = input - old.input,
        cache_creation = cache_creation - old.cache_creation,
        cache_read = cache_read - old.cache_read, output = output - old.output,
        hour_cache = hour_cache - old.hour_cache
    WHERE (session, quarter, model, is_subagent, above)
        = (old.session, old.quarter, old.model, old.is_subagent, old.above);
END;

CREATE TRIGGER unshared AFTER DELETE ON turn BEGIN
    DELETE FROM charge WHERE turn = old.id;
END;

-- What could not be read, and why. It is tried again when it changes.
CREATE TABLE skipped (subject TEXT PRIMARY KEY, reason TEXT NOT NULL) WITHOUT ROWID;

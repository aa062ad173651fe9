CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sessions (
    key TEXT PRIMARY KEY, seen REAL NOT NULL, open INTEGER NOT NULL, state TEXT NOT NULL DEFAULT '{}');
CREATE TABLE context (
    n INTEGER PRIMARY KEY, session TEXT NOT NULL, label TEXT NOT NULL, id TEXT NOT NULL,
    text TEXT NOT NULL, keys TEXT NOT NULL, hidden TEXT NOT NULL);
CREATE INDEX context_by_session ON context (session);
CREATE TABLE outcomes (
    session TEXT NOT NULL, name TEXT NOT NULL, rule TEXT NOT NULL, confidence REAL NOT NULL, uses INTEGER NOT NULL,
    replaced_by TEXT NOT NULL, PRIMARY KEY (session, name));
CREATE TABLE outputs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
    program TEXT NOT NULL, command BLOB NOT NULL, exit_code INTEGER, bytes INTEGER NOT NULL DEFAULT 0);
CREATE INDEX outputs_by_program ON outputs (program);
CREATE TABLE parts (
    n INTEGER PRIMARY KEY AUTOINCREMENT, output INTEGER NOT NULL REFERENCES outputs ON DELETE CASCADE,
    verdicts TEXT NOT NULL, original BLOB NOT NULL, shown BLOB NOT NULL, baseline BLOB);
CREATE INDEX parts_by_output ON parts (output);
CREATE TABLE events (
    n INTEGER PRIMARY KEY, time REAL NOT NULL, project TEXT NOT NULL, program TEXT NOT NULL, kind TEXT NOT NULL,
    before INTEGER NOT NULL, after INTEGER NOT NULL, part INTEGER, count INTEGER NOT NULL DEFAULT 1);
CREATE INDEX events_by_time ON events (time);
CREATE TABLE rules (
    name TEXT PRIMARY KEY, rule TEXT NOT NULL, program TEXT NOT NULL, programs TEXT NOT NULL, origin TEXT NOT NULL,
    parent TEXT NOT NULL, confidence REAL NOT NULL, uses INTEGER NOT NULL, replaced_by TEXT NOT NULL,
    disabled INTEGER NOT NULL);
CREATE INDEX rules_by_origin ON rules (origin);
CREATE INDEX rules_by_rank ON rules (confidence * (uses + 1) DESC, name);
CREATE INDEX rules_by_program ON rules (program, parent = '', confidence * (uses + 1) DESC, name);
CREATE TABLE outbox (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL, outcomes TEXT NOT NULL);
-- Ids start at random, so that a marker from a deleted store is unlikely to recall some other output.
INSERT INTO sqlite_sequence VALUES ('outputs', 100000 + abs(random() % 400000));

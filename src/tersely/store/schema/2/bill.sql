ALTER TABLE events ADD COLUMN session TEXT NOT NULL DEFAULT '';
CREATE TABLE calls (
    n INTEGER PRIMARY KEY, time REAL NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL, model TEXT NOT NULL,
    tokens INTEGER, idle REAL, cache_ttl REAL, fresh INTEGER, read INTEGER, written INTEGER, output INTEGER,
    identity TEXT UNIQUE);
CREATE INDEX calls_by_session ON calls (session);
CREATE INDEX calls_by_time ON calls (time);
CREATE TABLE transcripts (
    session TEXT NOT NULL, path TEXT NOT NULL, project TEXT NOT NULL, time REAL NOT NULL, stamp TEXT NOT NULL,
    PRIMARY KEY (session, path));
CREATE TABLE summaries (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, time REAL NOT NULL, summary BLOB NOT NULL);

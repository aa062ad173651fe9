-- Raised by each commit, so that a process can tell that its copy of a session is stale.
ALTER TABLE sessions ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- The index of each agent's context. It only makes pointers possible, so format 1's may go.
DROP TABLE context;
CREATE TABLE entries (n INTEGER PRIMARY KEY, session TEXT NOT NULL, key TEXT NOT NULL, entry BLOB NOT NULL);
CREATE INDEX entries_by_session ON entries (session);
-- What each result became, so that it becomes the same when it is seen again.
CREATE TABLE decisions (
    n INTEGER PRIMARY KEY, time REAL NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL, call TEXT NOT NULL,
    given TEXT NOT NULL, sent TEXT NOT NULL, output INTEGER REFERENCES outputs ON DELETE CASCADE,
    decision BLOB NOT NULL);
CREATE INDEX decisions_by_call ON decisions (call, session);
CREATE INDEX decisions_by_output ON decisions (output);

-- Each text that has stood for a tool result in a request. Hashes are 64-bit integers.
CREATE TABLE revisions (
    n INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    call TEXT NOT NULL,
    original INTEGER NOT NULL,
    lineage INTEGER NOT NULL,
    shown INTEGER NOT NULL,
    revision BLOB NOT NULL
);
CREATE INDEX revisions_by_call ON revisions (session, call);
CREATE INDEX revisions_by_lineage ON revisions (lineage);
CREATE INDEX revisions_by_shown ON revisions (shown);

-- The request that each thinking block was written for.
CREATE TABLE bindings (thinking INTEGER PRIMARY KEY, request INTEGER NOT NULL, session TEXT NOT NULL);
CREATE INDEX bindings_by_session ON bindings (session);

-- What each history has cost and saved, and when it was last sent.
CREATE TABLE accounts (session TEXT PRIMARY KEY, time REAL NOT NULL, account TEXT NOT NULL)

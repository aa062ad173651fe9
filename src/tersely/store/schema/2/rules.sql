ALTER TABLE outcomes ADD COLUMN complaints INTEGER NOT NULL DEFAULT 0;
CREATE TABLE back_offs (
    rule TEXT NOT NULL, project TEXT NOT NULL, keep TEXT NOT NULL, example TEXT NOT NULL, times INTEGER NOT NULL,
    until REAL NOT NULL, outputs_left INTEGER NOT NULL, PRIMARY KEY (project, rule, keep));
CREATE INDEX rules_disabled ON rules (name) WHERE disabled != 0;
-- Format 1 kept a copy of every bundled rule. Now only those with scores have a row.
DELETE FROM rules WHERE origin = 'bundled' AND parent = '' AND uses = 0 AND replaced_by = '' AND disabled = 0;
DELETE FROM settings WHERE name = 'bundled';

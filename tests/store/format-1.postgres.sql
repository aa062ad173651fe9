-- A shared pool in format 1, dumped after one task. Every later release must open it.
CREATE SCHEMA tersely;
CREATE TABLE tersely.pool (
    id text NOT NULL,
    format integer NOT NULL
);
CREATE TABLE tersely.receipts (
    id text NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE tersely.rules (
    name text NOT NULL COLLATE pg_catalog."C",
    rule text NOT NULL,
    program text NOT NULL,
    programs text NOT NULL,
    origin text NOT NULL,
    parent text NOT NULL,
    confidence double precision NOT NULL,
    uses bigint NOT NULL,
    replaced_by text NOT NULL,
    disabled integer NOT NULL,
    version bigint DEFAULT 0 NOT NULL
);
INSERT INTO tersely.pool VALUES ('1fc1b302-8266-4b33-8fff-ab20bc027120', 1);
INSERT INTO tersely.receipts VALUES ('e61295094ba0c0f80f1e84f169598a2b', '2027-01-04 11:43:31.057806+00');
INSERT INTO tersely.rules VALUES ('indexer-69f3cffa', '{"name": "indexer-69f3cffa", "label": "\"Indexing\" and the like", "programs": ["indexer"], "strip": ["^\\s*Indexing\\s+\\S+\\s+into\\s+the\\s+catalogue\\s(?:.*\\s)?\\.\\.\\.\\s+done$"], "origin": "mined"}', 'indexer', ' indexer ', 'mined', '', 0.8400000000000001, 1, '', 0, 1799063011057807);
ALTER TABLE ONLY tersely.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tersely.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (name);
CREATE INDEX receipts_time_idx ON tersely.receipts USING btree ("time");
CREATE INDEX rules_version_idx ON tersely.rules USING btree (version);

-- A store in format 1, dumped after three tasks, less the bundled rules. Every later release must open it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE context (
        n INTEGER PRIMARY KEY, session TEXT NOT NULL, label TEXT NOT NULL, id TEXT NOT NULL,
        text TEXT NOT NULL, keys TEXT NOT NULL, hidden TEXT NOT NULL);
INSERT INTO "context" VALUES(1,'open','','','indexer --all','indexer --all','');
INSERT INTO "context" VALUES(2,'open','indexer --all','450128','[11 lines of "Indexing" and the like omitted; full output: tersely show 450128]
Indexing piece_11.dat into the catalogue of the archive ... done
catalogue is ready
','Indexing piece_11.dat into the catalogue of the archive ... done
catalogue is ready','Indexing piece_0.dat into the catalogue of the archive ... done
Indexing piece_1.dat into the catalogue of the archive ... done
Indexing piece_2.dat into the catalogue of the archive ... done
Indexing piece_3.dat into the catalogue of the archive ... done
Indexing piece_4.dat into the catalogue of the archive ... done
Indexing piece_5.dat into the catalogue of the archive ... done
Indexing piece_6.dat into the catalogue of the archive ... done
Indexing piece_7.dat into the catalogue of the archive ... done
Indexing piece_8.dat into the catalogue of the archive ... done
Indexing piece_9.dat into the catalogue of the archive ... done
Indexing piece_10.dat into the catalogue of the archive ... done');
CREATE TABLE events (
        n INTEGER PRIMARY KEY, time REAL NOT NULL, project TEXT NOT NULL, program TEXT NOT NULL, kind TEXT NOT NULL,
        before INTEGER NOT NULL, after INTEGER NOT NULL, part INTEGER, count INTEGER NOT NULL DEFAULT 1);
INSERT INTO "events" VALUES(1,1790000000.0,'/shop','indexer','output',197,44,1,1);
INSERT INTO "events" VALUES(2,1790000000.0,'/shop','indexer','output',197,44,2,1);
INSERT INTO "events" VALUES(3,1790000000.0,'/shop','indexer','output',197,44,3,1);
CREATE TABLE outbox (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL, outcomes TEXT NOT NULL);
INSERT INTO "outbox" VALUES(1,'48adbf12b15bde2366296415804c9b3d',1790000000.0,'[{"rule": {"name": "indexer-69f3cffa", "label": "\"Indexing\" and the like", "programs": ["indexer"], "strip": ["^\\s*Indexing\\s+\\S+\\s+into\\s+the\\s+catalogue\\s(?:.*\\s)?\\.\\.\\.\\s+done$"], "origin": "mined"}, "confidence": 0.8820000000000001, "uses": 1, "replaced_by": ""}]');
CREATE TABLE outcomes (
        session TEXT NOT NULL, name TEXT NOT NULL, rule TEXT NOT NULL, confidence REAL NOT NULL, uses INTEGER NOT NULL,
        replaced_by TEXT NOT NULL, PRIMARY KEY (session, name));
INSERT INTO "outcomes" VALUES('open','indexer-69f3cffa','{"name": "indexer-69f3cffa", "label": "\"Indexing\" and the like", "programs": ["indexer"], "strip": ["^\\s*Indexing\\s+\\S+\\s+into\\s+the\\s+catalogue\\s(?:.*\\s)?\\.\\.\\.\\s+done$"], "origin": "mined"}',8.9523000000000008125e-01,1,'');
CREATE TABLE outputs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
        program TEXT NOT NULL, command BLOB NOT NULL, exit_code INTEGER, bytes INTEGER NOT NULL DEFAULT 0);
INSERT INTO "outputs" VALUES(450126,1790000000.0,'/shop','sent','indexer',X'7801CBCC4B49AD482D52D0D54DCCC90100220204A3',0,314);
INSERT INTO "outputs" VALUES(450127,1790000000.0,'/shop','unsent','indexer',X'7801CBCC4B49AD482D52D0D54DCCC90100220204A3',0,311);
INSERT INTO "outputs" VALUES(450128,1790000000.0,'/shop','open','indexer',X'7801CBCC4B49AD482D52D0D54DCCC90100220204A3',0,313);
CREATE TABLE parts (
        n INTEGER PRIMARY KEY AUTOINCREMENT, output INTEGER NOT NULL REFERENCES outputs ON DELETE CASCADE,
        verdicts TEXT NOT NULL, original BLOB NOT NULL, shown BLOB NOT NULL, baseline BLOB);
INSERT INTO "parts" VALUES(1,450126,'[[0,11,"rule","\"Indexing\" and the like","indexer-69f3cffa"]]',X'7801A5D2410A83301046E1BDA798130CDA6A6D8F905394C1194D401248A2E8ED0B6E4A97E5DF3EF876CF45B523C4858A97ACEF96552A855813556F344995352D9B519AAF2079F261376266D214AD71BFBE03FD0DF477D0F7A01F40FF00FD08FA27E85FA0EFE001FF3EF0FB7828944DF46C3EDE811290',X'780145CC410AC2301085E17D4FF1E801821175A127F00C223274A64D30662499A8BDBDA5206EFFF7F82EDE23C52C153AA23F67964FCC530FCA0C0BB26C77813EA299F009634B09DAECD9EC08935225CDA841DFD8ED377E7BB8763F61A954F8E6BD6332C46CBA720319259DDA628E6BA03284F81238E7C09AA5FB3F624511E2B9FB021A133854',NULL);
INSERT INTO "parts" VALUES(2,450127,'[[0,11,"rule","\"Indexing\" and the like","indexer-69f3cffa"]]',X'7801A5D2CB0980301045D1BD554C05C1FFA704AB902119754012D028DABDE0465CCADB5E38BBDB7B27A7FA89B645AD0CA9711C497D0C146721CB919730ED42617C02AF76D643C818432E7849FAAFCF409F83BE007D09FA0AF435E81BD0B7A0EF409FC103FE3EF07D5C375A85DD95DCB75F1278',X'780145CC510AC2301084E1F79C62E801821145D01378061109C9A6598C5969366A6F6F2988AFF30FDFC53914AED42009C3B946FA701D07F81AA199967627C88355299E907A2990AECFAE47284D8DCA8C96E58DDD7EE3B687ABF909688503DD9CB3D12BB8AAAC5CF0EA8B8C7D31D33AF829647E11ACB58852C9FC1FDC30918FB3F90219E93853',NULL);
INSERT INTO "parts" VALUES(3,450128,'[[0,11,"rule","\"Indexing\" and the like","indexer-69f3cffa"]]',X'7801A5D24B0A84301045D1B9ABA81504FF762FC155489194B1409246A3E8EE859E884379D30B6776FBE0E4D0E0E9A76265C88DE3441A52A43409594E3C47BF09C5F11F78B193EE42C618723148D63F7D01FA12F415E86BD037A06F41DF81FE03FA2FE80B78C0D707DE8FEB4A8BB03BB30BEF3E1200',X'780145CC510AC2301084E1F79C62E801821105D11378069112926DB318B3A5D9A8BDBDA520BECE3F7C37E790B950850CE8AE25D287CBD8C197084DB4B607419EAC4AF182A1E50C693A353D4369AE9417D4246F1C8E3BB73FDDCD4FC0C414A877CE46AFE0A2B271C1ABCF32B6D51CB6C1CF21F18B60AD459442E6FFE08A997C5CCC17175D384A',NULL);
CREATE TABLE rules (
        name TEXT PRIMARY KEY, rule TEXT NOT NULL, program TEXT NOT NULL, programs TEXT NOT NULL, origin TEXT NOT NULL,
        parent TEXT NOT NULL, confidence REAL NOT NULL, uses INTEGER NOT NULL, replaced_by TEXT NOT NULL,
        disabled INTEGER NOT NULL);
INSERT INTO "rules" VALUES('indexer-69f3cffa','{"name": "indexer-69f3cffa", "label": "\"Indexing\" and the like", "programs": ["indexer"], "strip": ["^\\s*Indexing\\s+\\S+\\s+into\\s+the\\s+catalogue\\s(?:.*\\s)?\\.\\.\\.\\s+done$"], "origin": "mined"}','indexer',' indexer ','mined','',0.8526,2,'',0);
CREATE TABLE sessions (
        key TEXT PRIMARY KEY, seen REAL NOT NULL, open INTEGER NOT NULL, state TEXT NOT NULL DEFAULT '{}');
INSERT INTO "sessions" VALUES('sent',1790000000.0,0,'{}');
INSERT INTO "sessions" VALUES('unsent',1790000000.0,0,'{}');
INSERT INTO "sessions" VALUES('open',1790000000.0,1,'{"task": "rebuild the catalogue", "terminal": {"prompt": "", "typed": "indexer--all", "running": "indexer --all", "width": 0}, "latest": {"id": "450128", "digests": [2429107219, 243863237, 2069792349], "time": 1790000000.0, "dropped": true, "pointed": false, "notes": 0}, "rules": {"planned": true, "active": [{"name": "indexer-69f3cffa", "label": "\"Indexing\" and the like", "programs": ["indexer"], "strip": ["^\\s*Indexing\\s+\\S+\\s+into\\s+the\\s+catalogue\\s(?:.*\\s)?\\.\\.\\.\\s+done$"], "origin": "mined", "confidence": 0.8952300000000001}], "suppressed": []}, "uncovered": []}');
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "settings" VALUES('folded','1787321600.0');
INSERT INTO "settings" VALUES('swept','1790000000.0');
INSERT INTO "settings" VALUES('fetched:1fc1b302-8266-4b33-8fff-ab20bc027120','1799063011057807');
INSERT INTO "settings" VALUES('synced','[1790000000.0, ""]');
INSERT INTO "settings" VALUES('sync_planned','1790000015.0');
CREATE INDEX context_by_session ON context (session);
CREATE INDEX outputs_by_program ON outputs (program);
CREATE INDEX parts_by_output ON parts (output);
CREATE INDEX events_by_time ON events (time);
CREATE INDEX rules_by_origin ON rules (origin);
CREATE INDEX rules_by_rank ON rules (confidence * (uses + 1) DESC, name);
CREATE INDEX rules_by_program ON rules (program, parent = '', confidence * (uses + 1) DESC, name);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('outputs',450128);
INSERT INTO "sqlite_sequence" VALUES('parts',3);
COMMIT;

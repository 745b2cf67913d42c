-- A file as release 0.1 wrote it. Never regenerate it: add one for each new version.
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE namespaces (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO namespaces VALUES(1,'work');
INSERT INTO namespaces VALUES(2,'play');
CREATE TABLE notes (
            id INTEGER PRIMARY KEY,
            namespace INTEGER NOT NULL REFERENCES namespaces,
            folded_key TEXT NOT NULL,
            key TEXT NOT NULL,
            stored_at TEXT NOT NULL,
            value TEXT NOT NULL,
            UNIQUE (namespace, folded_key)
        );
INSERT INTO notes VALUES(4294967296,1,'best move','best move','2026-12-25T11:07:36+00:00','Qh5 threatens mate');
INSERT INTO notes VALUES(4294967297,1,'城市','城市','2026-12-25T11:07:36+00:00','我住在北京');
INSERT INTO notes VALUES(4294967298,1,'plan','plan','2026-12-25T11:07:36+00:00',replace('factor it\ncheck the primes','\n',char(10)));
INSERT INTO notes VALUES(8589934592,2,'best move','best move','2026-12-25T11:07:36+00:00','e4');
PRAGMA writable_schema=ON;
INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,sql)VALUES('table','note_index','note_index',0,'CREATE VIRTUAL TABLE note_index USING fts5(terms, tokenize = ascii, detail = none, columnsize = 0)');
CREATE TABLE IF NOT EXISTS 'note_index_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO note_index_data VALUES(1,X'0422');
INSERT INTO note_index_data VALUES(10,X'000000000104040004010101020101030101040101');
INSERT INTO note_index_data VALUES(137438953473,X'0000003b053062657374908080800001036d6174908080800002026f769080808000010371683590808080000108746872656174656e9080808000040b0a090a');
INSERT INTO note_index_data VALUES(274877906945,X'000000780430e4baac90808080010202bd8f90808080010403e59ca890808080010103e58c9790808080010403e4baac908080800102029ca890808080010403e58c97908080800102029f8e90808080010403e5b88290808080010202b88290808080010103e6889190808080010403e4bd8f9080808001040a090a0a0a090a090a090a');
INSERT INTO note_index_data VALUES(412316860417,X'000000450630636865636b90808080020106666163746f7290808080020102697490808080020104706c616e9080808002020372696d908080800201037468659080808002040c0d090b0a');
INSERT INTO note_index_data VALUES(549755813889,X'00000022053062657374a08080800001026534a08080800001036d6f76a080808000040b09');
CREATE TABLE IF NOT EXISTS 'note_index_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO note_index_idx VALUES(1,X'',2);
INSERT INTO note_index_idx VALUES(2,X'',2);
INSERT INTO note_index_idx VALUES(3,X'',2);
INSERT INTO note_index_idx VALUES(4,X'',2);
CREATE TABLE IF NOT EXISTS 'note_index_content'(id INTEGER PRIMARY KEY, c0);
INSERT INTO note_index_content VALUES(4294967296,'best mov best mov qh5 threaten mat');
INSERT INTO note_index_content VALUES(4294967297,'城 市 城市 城 市 城市 我 住 在 北 京 我住 住在 在北 北京');
INSERT INTO note_index_content VALUES(4294967298,'plan plan factor it check the prim');
INSERT INTO note_index_content VALUES(8589934592,'best mov best mov e4');
CREATE TABLE IF NOT EXISTS 'note_index_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO note_index_config VALUES('version',4);
CREATE TRIGGER unindex AFTER DELETE ON notes BEGIN DELETE FROM note_index WHERE rowid = old.id; END;
PRAGMA writable_schema=OFF;
COMMIT;

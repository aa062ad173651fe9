# A chain of database migrations with a long log, in which three steps do the wrong thing without failing.
mkdir migrations
python3 - <<'END'
for n in range(1, 141):
    table = f"stock_{(n - 1) // 4:02}"
    step = [
        f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, item TEXT, count INTEGER);",
        f"WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 40)\n"
        f"INSERT INTO {table} (item, count) SELECT 'item' || i, i FROM s;",
        f"ALTER TABLE {table} ADD COLUMN place TEXT;\nUPDATE {table} SET place = 'main' WHERE place IS NULL;",
        f"DELETE FROM {table} WHERE count > 38;",
    ][(n - 1) % 4]
    if n == 47:
        step = step.replace("IS NULL", "= NULL")
    if n == 92:
        step = step.replace("> 38", "> 3")
    if n == 118:
        step = step.replace(table, "stock_28")
    open(f"migrations/{n:04}_{table}.sql", "w").write(step + "\n")
END
cat >migrate.py <<'END'
import glob, logging, os, sqlite3, sys

logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(asctime)s %(levelname)s %(message)s")
if os.path.exists("stock.db"):
    os.remove("stock.db")
db = sqlite3.connect("stock.db")
for path in sorted(glob.glob("migrations/*.sql"), key=lambda path: path[-6:]):
    logging.info("applying %s", path)
    before = db.total_changes
    db.executescript(open(path).read())
    logging.info("applied %s, %d rows changed", path, db.total_changes - before)
END
cat >check.py <<'END'
import sqlite3, sys

db = sqlite3.connect("stock.db")
tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
shapes = {db.execute(f"SELECT count(*), count(place), sum(count) FROM {name}").fetchone() for name in tables}
sys.exit(0 if len(tables) == 35 and shapes == {(38, 38, 741)} else "the database is not as it should be")
END
echo stock.db >.gitignore

# A nightly import with a long log. Three kinds of row go wrong, and only the log says which.
mkdir -p data shop
cat >make_data.py <<'END'
import json, random
chance, totals = random.Random(11), {}
RATES = {"EUR": 100, "USD": 90, "GBP": 120, "JPY": 1}
for day in range(1, 7):
    rows = ["id;customer;amount;currency;state"]
    for n in range(60):
        customer, currency = f"c{chance.randrange(12):02}", chance.choice(["EUR", "EUR", "USD", "GBP"])
        units, state = chance.randrange(5, 900), "paid"
        amount = f"{units}.00"
        if (day, n) in ((2, 17), (5, 41)):
            units += 1000
            amount = f"{units // 1000},{units % 1000:03}.00"
        if (day, n) in ((3, 8), (6, 52)):
            currency = currency.lower() + " "
        if (day, n) in ((4, 30), (1, 55)):
            state = "refunded"
        rows.append(f"{day}{n:03};{customer};{amount};{currency};{state}")
        cents = units * RATES[currency.strip().upper()]
        totals[customer] = totals.get(customer, 0) + (-cents if state == "refunded" else cents)
    if day == 6:
        rows.append(rows[9])
    open(f"data/day{day}.csv", "w").write("\n".join(rows) + "\n")
import hashlib
open("check.py", "w").write(f'''import hashlib, json, sys
found = hashlib.sha256(json.dumps(json.load(open("totals.json")), sort_keys=True).encode()).hexdigest()
sys.exit(0 if found == "{hashlib.sha256(json.dumps(totals, sort_keys=True).encode()).hexdigest()}" else "totals differ from the bank's")
''')
END
python3 make_data.py && rm make_data.py
cat >shop/money.py <<'END'
import logging

RATES = {"EUR": 100, "USD": 90, "GBP": 120, "JPY": 1}
log = logging.getLogger("money")


def units(text):
    try:
        return int(float(text))
    except ValueError:
        return 0


def cents(amount, currency):
    rate = RATES.get(currency, 0)
    log.info("converted %s %s at rate %d", amount, currency, rate)
    return units(amount) * rate
END
cat >shop/ledger.py <<'END'
import logging

log = logging.getLogger("ledger")


class Ledger:
    def __init__(self):
        self.totals = {}

    def book(self, order, cents):
        self.totals[order["customer"]] = self.totals.get(order["customer"], 0) + cents
        log.info("booked order %s for %s: %d cents, state %s", order["id"], order["customer"], cents, order["state"])
END
cat >nightly.py <<'END'
import csv, glob, json, logging, sys

from shop import ledger, money

logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(asctime)s %(levelname)s %(name)s %(message)s")
books = ledger.Ledger()
for path in sorted(glob.glob("data/*.csv")):
    logging.info("reading %s", path)
    for order in csv.DictReader(open(path), delimiter=";"):
        books.book(order, money.cents(order["amount"], order["currency"]))
json.dump(books.totals, open("totals.json", "w"))
logging.info("import finished")
END

"""Generated data for the two guides: raw records, as other teams' systems would write them."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from typing import Any, NamedTuple

Record = dict[str, Any]

DAY_S, RECENT_S = 86_400, 600
HISTORY_DAYS, LIVE_DAYS = 56, 14
_CUSTOMERS, _TERMINALS, _PAYMENTS_A_DAY = 600, 800, 700
CLOSED_TICKETS, NEW_TICKETS = 6000, 1000
_PRODUCTS = {
    "cards": "card pin contactless", "loans": "loan instalment interest", "app": "app phone screen",
    "savings": "savings deposit rate", "transfers": "transfer recipient iban", "mortgages": "mortgage house valuation",
    "insurance": "policy cover claim", "business": "company payroll invoice",
}  # fmt: skip
_REQUESTS = {
    "billing": "fee charged refund", "access": "locked password login", "faults": "broken error failed",
    "changes": "change update limit", "closing": "close cancel leave",
}  # fmt: skip
_FILLER = ("hello", "please", "help", "my", "the", "with", "since", "today", "again", "thanks", "need", "about")


class Example(NamedTuple):
    topics: dict[str, list[tuple[str, Record]]]  # each record with its key
    history: list[Record]  # for a file


def fraud(now_s: float) -> Example:
    """Eight weeks of labelled history, and two of payments whose frauds are charged back within five days."""
    rng, began_s = random.Random(0), now_s - (HISTORY_DAYS + LIVE_DAYS) * DAY_S
    history: list[Record] = []
    payments, chargebacks, times = [], [], defaultdict[int, list[float]](list)
    for number, (at_s, customer, terminal, amount, stolen) in enumerate(sorted(_payments(rng))):
        if (time_s := began_s + at_s) >= now_s:
            break
        times[customer].append(at_s)
        payment = {
            "id": f"p{number}", "time": _iso(time_s), "customer": f"c{customer}", "terminal": f"t{terminal}",
            "amount": round(amount, 2), "recent": len(times[customer]) - bisect_left(times[customer], at_s - RECENT_S),
        }  # fmt: skip
        if at_s < HISTORY_DAYS * DAY_S:
            history.append(payment | {"label": "fraud" if stolen else "ok"})
            continue
        payments.append((f"c{customer}", payment))
        if stolen and (disputed_s := time_s + rng.uniform(1, 5) * DAY_S) < now_s:
            chargebacks.append((f"p{number}", {"payment": {"id": f"p{number}"}, "disputed_at": _iso(disputed_s)}))
    chargebacks.sort(key=lambda pair: str(pair[1]["disputed_at"]))
    return Example({"example.payments": payments, "example.chargebacks": [*chargebacks]}, history)


def _payments(rng: random.Random) -> Iterator[tuple[float, int, int, float, bool]]:
    """A stolen card is used a few times within minutes, for more than its owner usually spends."""
    usual = [rng.lognormvariate(3.3, 0.7) for _ in range(_CUSTOMERS)]
    for _ in range((HISTORY_DAYS + LIVE_DAYS) * _PAYMENTS_A_DAY):
        at_s, customer = rng.uniform(0, (HISTORY_DAYS + LIVE_DAYS) * DAY_S), rng.randrange(_CUSTOMERS)
        stolen = rng.random() < 0.005
        for _ in range(rng.randint(1, 5) if stolen else rng.choices([1, 2, 3], [96, 3, 1])[0]):
            amount = usual[customer] * rng.lognormvariate(1.1 * stolen, 0.4)
            yield at_s, customer, rng.randrange(_TERMINALS), amount, stolen
            at_s += rng.uniform(20, 200)


def tickets(now_s: float) -> Example:
    """Closed tickets, which say in which of 40 queues they were solved, and new ones."""
    rng, queues, count = random.Random(0), [*product(_PRODUCTS, _REQUESTS)], CLOSED_TICKETS + NEW_TICKETS
    every = " ".join([*_PRODUCTS.values(), *_REQUESTS.values()]).split()
    records: list[tuple[str, Record]] = []
    for number in range(count):
        area, request = rng.choice(queues)
        sources = [_FILLER, _PRODUCTS[area].split(), _REQUESTS[request].split(), every]
        words = [rng.choice(source) for source in rng.choices(sources, [5, 2.5, 2.5, 1], k=rng.randint(7, 14))]
        record = {
            "ticket": {"key": f"T-{number}", "opened_at": _iso(now_s - 60 * (count - number)), "text": " ".join(words)},
            "customer": {"plan": "business" if area == "business" else rng.choice(["basic", "plus", "business"])},
        }
        if number < CLOSED_TICKETS:
            record["resolution"] = {"queue": f"{area}-{request}", "desk": f"desk {queues.index((area, request))}"}
        records.append((f"T-{number}", record))
    return Example({"example.closed": records[:CLOSED_TICKETS], "example.new": records[CLOSED_TICKETS:]}, [])


def _iso(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%SZ}"

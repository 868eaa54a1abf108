"""Grades scores of card payments by the protocol of the Fraud Detection Handbook's chapter 3 (Le Borgne et al., 2022).

The book trains on one week, waits a week for its labels, and tests on the third. A bank blocks a card once it knows of
a fraud, so the test leaves out a card from the eighth day after its first fraud in those three weeks.
"""

from datetime import date

from sklearn.metrics import average_precision_score

TEST_WEEK = date(2018, 8, 8)
BOOK_FOREST = 0.658  # the average precision of the book's random forest, on 15 engineered features


def graded(payments):
    """The payments that count. They must come in order of time."""
    blocked_from = {}
    for payment in payments:
        day = (date.fromisoformat(payment["time"][:10]) - TEST_WEEK).days
        if payment["label"] == "fraud" and day >= -14:
            blocked_from.setdefault(payment["customer"], day + 8)
        if 0 <= day < min(blocked_from.get(payment["customer"], 7), 7):
            yield payment


def average_precision(payments, scores):
    """`scores` are by id."""
    week = list(graded(payments))
    return average_precision_score([each["label"] == "fraud" for each in week], [scores[each["id"]] for each in week])

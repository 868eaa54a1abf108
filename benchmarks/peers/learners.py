"""river's forest or Vowpal Wabbit, test-then-train: learners.py forest|wabbit TABLE.json DELAY.

Prints the accuracy and the seconds that it took. DELAY more events are predicted before an event's label is learned.
"""

import json
import re
import sys
import time
from pathlib import Path

# Word pairs, alone and with affixes. A prefix suits English, and many affixes suit Korean.
TEXT_OPTIONS = ["--ngram t2", "--ngram t2 --affix +4t", "--ngram t2 --affix +3t,+4t,+5t,+6t,+7t,-3t,-4t"]


def accuracy(predict, learn, events, labels, delay):
    right = 0
    for i, event in enumerate(events):
        right += predict(event) == labels[i]
        if i >= delay:
            learn(events[i - delay], labels[i - delay])
    return right / len(events)


def forest(kinds, rows, labels, delay):
    from river.forest import ARFClassifier

    model = ARFClassifier(nominal_attributes=[name for name in kinds if kinds[name] == "category"], seed=1)
    began = time.monotonic()
    return accuracy(model.predict_one, model.learn_one, rows, labels, delay), time.monotonic() - began


def wabbit(kinds, rows, labels, delay):
    """The best, in hindsight, of two losses with and without all pairs of features, or word pairs and affixes."""
    numbers = {label: i for i, label in enumerate(dict.fromkeys(labels), 1)}
    lines, labels = [wabbit_line(kinds, row) for row in rows], [numbers[label] for label in labels]
    extras = TEXT_OPTIONS if "text" in kinds.values() else ["-q ff"]
    return max(
        wabbit_with(f"--oaa {len(numbers)} -b 24 --loss_function {loss} {extra}", lines, labels, delay)
        for loss in ("squared", "logistic")
        for extra in ("", *extras)
    )


def wabbit_with(options, lines, labels, delay):
    from vowpalwabbit import Workspace

    model, began = Workspace(f"--quiet {options}"), time.monotonic()
    result = accuracy(model.predict, lambda line, label: model.learn(f"{label} {line}"), lines, labels, delay)
    model.finish()
    return result, time.monotonic() - began


def wabbit_line(kinds, row):
    """Words are in the namespace t, and all else in f. Spaces, colons and bars are the format's own."""
    features, words = [], []
    for j, (name, kind) in enumerate(kinds.items()):
        if name not in row:
            continue
        if kind == "text":
            words += re.findall(r"\w+|[^\w\s:|]", row[name].casefold())
        else:
            features.append(f"n{j}:{row[name]}" if kind == "number" else f"c{j}={row[name].encode().hex()}")
    return f"|f {' '.join(features)} |t {' '.join(words)}"


if __name__ == "__main__":
    table = json.loads(Path(sys.argv[2]).read_text())
    result, seconds = {"forest": forest, "wabbit": wabbit}[sys.argv[1]](**table, delay=int(sys.argv[3]))
    print(json.dumps({"accuracy": result, "seconds": seconds}))

import numpy as np

from stream_nb.model.stats.counts import Counts


def test_an_absent_term_has_no_weight_however_many_terms_are_asked_for():
    (counts := Counts(100)).widen(1)
    counts.learn(np.zeros(32, np.int64), np.arange(32), np.arange(32) % 2, np.arange(1.0, 33))
    for known in (1, 30):
        terms = counts.terms(np.zeros(known + 1, np.int64), np.append(np.arange(known), 99))
        assert counts.by_class(terms, np.array([1, 0, -1])).sum(axis=0).tolist() == [*range(1, known + 1), 0]

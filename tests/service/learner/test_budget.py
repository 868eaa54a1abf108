import numpy as np
import pytest

from stream_nb.service.learner import budget


def test_under_load_the_sample_is_fair_and_rich_in_a_rare_class(monkeypatch):
    now, rng = [0.0], np.random.default_rng(0)
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    bucket, graded, by_partition, rare_weight, rare_graded = budget.Budget(), 0, np.zeros(4), 0.0, 0
    for batch in range(2000):  # 100,000 events a second for 100 s, from four partitions in turn
        now[0] += 0.05
        rare = rng.random(5000) < 0.005
        if (weights := bucket.sample(rare.tolist(), np.arange(5000))) is not None:
            graded, by_partition[batch % 4] = (
                graded + np.count_nonzero(weights),
                by_partition[batch % 4] + weights.sum(),
            )
            rare_weight, rare_graded = rare_weight + weights[rare].sum(), rare_graded + np.count_nonzero(weights[rare])
    assert graded <= 100 * budget.GRADED_PER_S + budget.GRADED_AT_ONCE
    assert by_partition / by_partition.sum() == pytest.approx([0.25] * 4, abs=0.06)
    assert rare_weight / by_partition.sum() == pytest.approx(0.005, rel=0.1)
    assert rare_graded / graded > 0.02

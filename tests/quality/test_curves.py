import numpy as np

from stream_nb.model.score_counts import CONFIDENCE, ScoreCounts
from stream_nb.quality.curves import curve


def test_a_model_that_is_always_right_has_a_flat_curve():
    scores = ScoreCounts.of(["a", "b"], np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0, 1]), lambda key: np.ones(2))
    assert [(point.share, point.precision) for point in curve(scores, CONFIDENCE)] == [(0.5, 1), (1, 1)]

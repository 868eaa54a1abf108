"""The algebra that restarts, partitions and forgetting all rest on."""

import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import NaiveBayes

numbers = st.one_of(
    st.floats(-100, 100), st.floats(-1e100, 1e100), st.floats(1.7e9, 1.7e9 + 10), st.sampled_from([0, 0.1, 1e-300])
)
features = st.dictionaries(st.sampled_from("xyz"), numbers | st.none())
weights = st.sampled_from([1, 1, 0, 0.5, 3, 1e-9, 1e12])
rows = st.lists(st.tuples(features, st.sampled_from(["a", "b", 7]), weights), max_size=12)


def fit(*parts, **settings):
    model = NaiveBayes(**settings)
    for part in parts:
        for row in part:
            model.learn_one(*row)
    return model


def assert_same(one, other):
    one, other = one.summary(), other.summary()
    assert one["classes"] == pytest.approx(other["classes"], rel=1e-12)
    assert one["features"].keys() == other["features"].keys()
    for name, kinds in one["features"].items():
        curves = other["features"][name].get("gaussian", {})
        assert kinds.get("gaussian", {}).keys() == curves.keys()
        for label, curve in kinds.get("gaussian", {}).items():
            assert_close(curve, **curves[label])


def assert_close(curve, count, mean, variance):
    rounding = 1e-14 * abs(mean)
    assert curve["count"] == pytest.approx(count, rel=1e-12)
    assert abs(curve["mean"] - mean) <= 1e-9 * (abs(mean) + math.sqrt(variance)) + 1e-150
    assert abs(curve["variance"] - variance) <= 1e-9 * variance + rounding * (math.sqrt(variance) + rounding) + 1e-290


@given(rows)
def test_the_empty_model_is_the_identity(a):
    assert fit(a).merge(fit()).summary() == fit().merge(fit(a)).summary() == fit(a).summary()


@given(rows, rows)
def test_merging_commutes(a, b):
    assert_same(fit(a).merge(fit(b)), fit(b).merge(fit(a)))


@given(rows, rows, rows)
def test_merging_associates(a, b, c):
    assert_same(fit(a).merge(fit(b)).merge(fit(c)), fit(a).merge(fit(b).merge(fit(c))))


@given(rows, st.randoms())
def test_any_split_of_the_rows_gives_the_same_model(all_rows, random):
    parts = [[], [], []]
    for row in all_rows:
        random.choice(parts).append(row)
    assert_same(fit(parts[0]).merge(fit(parts[1])).merge(fit(parts[2])), fit(all_rows))


@given(rows, rows, st.sampled_from([0.5, 1e-6, 7.0]))
def test_scaling_distributes_over_merging_and_equals_reweighting(a, b, factor):
    whole, left, right = fit(a).merge(fit(b)), fit(a), fit(b)
    for model in (whole, left, right):
        model.statistics.scale(factor)
    assert_same(whole, left.merge(right))
    assert_same(whole, fit([(x, y, weight * factor) for x, y, weight in a + b]))


@given(rows, rows)
def test_batches_and_restarts_change_no_bit(a, b):
    restarted = NaiveBayes.from_bytes(fit(a).to_bytes())
    restarted.learn_many([x for x, _, _ in b], [y for _, y, _ in b], [weight for _, _, weight in b])
    assert restarted.summary() == fit(a, b).summary()


@given(rows)
def test_the_moments_are_those_of_exact_arithmetic(a):
    for name, kinds in fit(a).summary()["features"].items():
        for label, curve in kinds.get("gaussian", {}).items():
            seen = [
                (Fraction(x[name]), Fraction(w)) for x, y, w in a if y == label and isinstance(x.get(name), int | float)
            ]
            count = sum(w for _, w in seen)
            mean = sum(value * w for value, w in seen) / count
            variance = sum((value - mean) ** 2 * w for value, w in seen) / count
            assert_close(curve, float(count), float(mean), float(variance))


@given(numbers, st.lists(weights.filter(bool), min_size=1), st.sampled_from([0.3, 1e-200]))
def test_a_constant_column_keeps_a_variance_of_exactly_zero(value, row_weights, factor):
    part = fit([({"x": value}, "a", weight) for weight in row_weights])
    whole = part.merge(part)
    whole.statistics.scale(factor)
    curve = whole.merge(part).summary()["features"]["x"]["gaussian"]["a"]
    assert (curve["mean"], curve["variance"]) == (value, 0)


@given(
    rows.filter(lambda a: any(weight for *_, weight in a)), features, st.sampled_from(["standard", "river", "sklearn"])
)
def test_posteriors_are_always_a_distribution(a, x, scoring):
    posteriors = fit(a, scoring=scoring).predict_proba_one(x).values()
    assert min(posteriors) >= 0
    assert sum(posteriors) == pytest.approx(1, abs=1e-12)

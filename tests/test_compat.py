import inspect
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from river import checks
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from stream_nb.compat import RiverClassifier, SklearnClassifier
from stream_nb.model.settings import ModelSettings


def test_rivers_checks():
    checks.check_estimator(RiverClassifier())


def test_scikit_learns_checks():
    check_estimator(SklearnClassifier(), on_skip=None)


def test_every_setting_is_a_parameter_with_its_default():
    assert set(inspect.signature(SklearnClassifier).parameters) == {field.name for field in fields(ModelSettings)}
    assert RiverClassifier().model.settings == ModelSettings()


def test_a_pipeline_gives_what_it_gives_with_gaussian_nb():
    X, y = load_wine(return_X_y=True)
    ours, theirs = (
        cross_val_predict(make_pipeline(StandardScaler(), last), X, y, method="predict_proba")
        for last in (SklearnClassifier(scoring="sklearn"), GaussianNB())
    )
    assert ours == pytest.approx(theirs, abs=1e-9)


def test_a_frame_of_text_categories_and_gaps():
    X = pd.DataFrame({"note": ["win cash", "win now", "see you"], "via": ["sms", None, "mail"], "n": [1, np.nan, 1]})
    model = SklearnClassifier(features={"note": "text"}, min_confidence=0.75).fit(X, ["spam", "spam", "ham"])
    new = pd.DataFrame({"note": ["cash win", "hello"], "via": ["sms", "fax"], "n": [1, 1]})
    assert model.predict(new).tolist() == ["spam", None]


def test_a_class_that_is_named_before_it_is_seen_has_a_column():
    model = SklearnClassifier().partial_fit([[0.0], [9.0]], ["a", "c"], classes=["a", "b", "c"])
    assert model.predict_proba([[np.nan]]).tolist() == [[0.5, 0, 0.5]]

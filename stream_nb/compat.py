"""NaiveBayes as a river classifier and as a scikit-learn estimator, for those libraries' pipelines."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from river import base
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from stream_nb.data.arrays import Floats
from stream_nb.data.frames import is_sparse, label_array
from stream_nb.data.values import check_label, label_key, label_order
from stream_nb.model.naive_bayes import NaiveBayes
from stream_nb.model.settings import ModelSettings

__all__ = ["RiverClassifier", "SklearnClassifier"]


@dataclass(eq=False, repr=False)
class _Parameters:
    """The fields of ModelSettings again, because both libraries clone an estimator from its constructor's signature."""

    priors: str | Mapping[Any, float] = "empirical"
    scoring: str = "standard"
    numeric: str | None = None
    features: Mapping[str, str] | None = None
    alpha: float = 1.0
    smoothing: str = "pooled"
    thresholds: Mapping[Any, float] | None = None
    min_confidence: float | None = None
    half_life: float | str | None = None
    adaptive: bool = False
    classes: Mapping[Any, Any] | None = None
    alert_rate: Mapping[Any, float] | None = None
    target_accuracy: float | None = None

    def _new_model(self) -> NaiveBayes:
        given = {field.name: getattr(self, field.name, None) for field in fields(ModelSettings)}
        return NaiveBayes(**{name: value for name, value in given.items() if value is not None})


class RiverClassifier(_Parameters, base.Classifier):
    """Takes the settings of NaiveBayes. The underlying NaiveBayes is `model`.

    >>> from river import compose
    >>> pipeline = compose.Discard("id") | RiverClassifier(features={"note": "text"})
    >>> pipeline.learn_one({"id": 1, "note": "win a prize"}, "spam")
    >>> pipeline.learn_one({"id": 2, "note": "lunch at noon"}, "ham")
    >>> pipeline.predict_one({"id": 3, "note": "a prize!"})
    'spam'
    """

    @cached_property
    def model(self) -> NaiveBayes:
        return self._new_model()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        self.model.learn_one(x, y, w)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        return self.model.predict_proba_one(x)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.predict_one(x)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        self.model.learn_many(X, y, w)

    def predict_proba_many(self, X: Any) -> Any:
        return self.model.predict_proba_many(X)

    def predict_many(self, X: Any) -> Any:
        """The predicted labels, as a series of the same data frame library as X."""
        frame, labels = nw.from_native(X, eager_only=True), self.model.predict_many(X).tolist()
        if frame.implementation.is_pandas_like():
            return nw.get_native_namespace(frame).Series(labels, index=X.index)
        return nw.new_series("", labels, backend=frame.implementation).to_native()


class SklearnClassifier(_Parameters, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes the settings of NaiveBayes. After fitting, the NaiveBayes is `model_`. X may hold strings and NaN.

    A sparse matrix is read as counts, as MultinomialNB does, unless its values cannot be counts or `numeric` is set.

    >>> SklearnClassifier().fit([[1.3, "red"], [1.5, "red"], [4.4, "blue"]], [0, 0, 1]).predict([[4.1, "blue"]])
    array([1])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.__dict__.pop("model_", None)
        self.partial_fit(X, y, sample_weight=sample_weight)
        if not self.model_.classes:
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`classes` is optional, as new classes may turn up at any time."""
        first = not hasattr(self, "model_")
        table = self._table(X, reset=first)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        check_consistent_length(table, y)
        known = [labels for labels in (classes, None if first else self._given_classes) if labels is not None]
        model, labels = self._new_model() if first else self.model_, unique_labels(y, *known)
        model.learn_many(table, y, None if sample_weight is None else np.asarray(sample_weight))
        self.model_: NaiveBayes = model
        self._given_classes: NDArray[Any] = labels
        if renames := model.settings.renames(labels.tolist()):
            kept = (renames.get(label, label) for label in labels.tolist())
            labels = label_array(sorted({label for label in kept if label is not None}, key=label_order))
        self.classes_: NDArray[Any] = labels
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row, or None where `min_confidence` is not reached."""
        check_is_fitted(self, "model_")
        labels = self.model_.predict_many(self._table(X))
        return labels if None in labels.tolist() else labels.astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, `classes_`). A class that has been named but not yet learned gets 0."""
        check_is_fitted(self, "model_")
        return self._by_class(self.model_.predict_proba_many(self._table(X)), 0.0)

    def predict_log_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        return self._by_class(self.model_.predict_log_proba_many(self._table(X)), -np.inf)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, as `evaluate` measures it: a prediction of None is wrong, and `classes` renames `y` too."""
        predicted = self.predict(X).tolist()
        check_consistent_length(predicted, y, sample_weight)
        rows, truths = self.model_.pipeline.truths(list(map(check_label, column_or_1d(y).tolist())))
        pairs = zip(map(predicted.__getitem__, rows.tolist()), truths, strict=True)
        right = [got is not None and (got == truth or label_key(got) == label_key(truth)) for got, truth in pairs]
        return float(np.average(right, weights=None if sample_weight is None else np.asarray(sample_weight)[rows]))

    def _by_class(self, learned: Any, otherwise: float) -> Floats:
        columns = {label_key(label): i for i, label in enumerate(self.classes_.tolist())}
        table = np.full((len(learned), len(self.classes_)), otherwise)
        table[:, [columns[label_key(label)] for label in self.model_.classes]] = np.asarray(learned)
        return table

    def _table(self, X: Any, reset: bool = False) -> Any:
        """Validate X. As everywhere in scikit-learn, columns match by position, and keep their names from `fit`."""
        if nw.dependencies.is_into_dataframe(X) and (reset or hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        # numpy would turn the numbers of a mixed list into strings.
        mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        matrix = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=object if mixed else None, ensure_all_finite="allow-nan"
        )
        if hasattr(self, "feature_names_in_"):
            matrix = matrix.toarray() if is_sparse(matrix) else matrix
            return [dict(zip(self.feature_names_in_, row, strict=True)) for row in matrix.tolist()]
        return matrix

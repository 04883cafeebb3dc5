"""What every estimator shares: its rule, checked arrays, and classes numbered from 0."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
lazy from pandas import isna

from montecarlo.rules.labels import with_reject
from montecarlo.rules.parameters import parameters_of
from montecarlo.rules.rule import Rule
from theory import Array, InputError


class NotFitted(InputError, NotFittedError):
    """Our users catch the one, and scikit-learn the other."""


class WrongType(InputError, TypeError):
    """Likewise."""


class Classifier(ClassifierMixin, BaseEstimator, Rule):
    """An estimator has a rule as its last base, and so the rule's parameters. After `fit`, what
    training found is in attributes that end with an underscore."""

    _rule: ClassVar[Any]
    __eq__, __hash__, __str__ = object.__eq__, object.__hash__, object.__str__

    def __init_subclass__(cls, **options: Any) -> None:
        if not issubclass(last := cls.__bases__[-1], Classifier):
            cls._rule, cls.__doc__ = last, cls.__doc__ or last.__doc__
        super().__init_subclass__(**options)
        # A rule is frozen, and an estimator is not.
        cls.__setattr__, cls.__delattr__ = object.__setattr__, object.__delattr__  # type: ignore

    if TYPE_CHECKING:

        def __getattr__(self, finding: str) -> Any: ...

    def _fit(self, x: Array, y: Array, seed: int = 0) -> None:
        declared = parameters_of(self._rule).items()
        given = {key: v for key, each in declared if (v := getattr(self, key)) is not each.default}
        rule = self._rule.of(**given)
        if "direct" not in rule.engines:
            raise InputError("ratio inf needs fresh samples; on your arrays, use a large ratio")
        rule.check(len(y), classes := len(self.classes_))
        self._model: Any = rule.train(x, y, classes, np.random.default_rng(seed))
        for name, value in vars(self._model).items():
            if not name.startswith("_"):
                setattr(self, f"{name}_", value)

    def _decide(self, x: Array) -> Array:
        return self._model.decide(x)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on points, one to a row (or a flat list, on the line), and their labels."""
        self.__dict__.pop("classes_", None)  # so that a fit that fails leaves it unfitted
        with as_input_errors():
            x, labels = self._points(X, fitting=True), _labels(y)
        if len(labels) != len(x):
            raise InputError(f"need a label for each point: {len(x)} points, {len(labels)} labels")
        classes, numbered = _numbered(labels)
        self._names = with_reject(classes) if self.rejects else classes
        self.classes_ = classes
        if self.rejects:
            self.reject_label_ = self._names.tolist()[-1]
        try:
            self._fit(x, numbered.astype(np.int16 if len(classes) < 2**15 else np.int32))
        except BaseException:
            del self.classes_
            raise
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each point's label. A rule that rejects may give `reject_label_`, which equals REJECT."""
        decided = self._decide(self._queries(X))
        return self._names.take(decided)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        """The share of all points that are labelled correctly."""
        with as_input_errors():
            return super().score(X, _labels(y), sample_weight)

    def set_params(self, **parameters: Any) -> Self:
        with as_input_errors():
            return super().set_params(**parameters)

    def _queries(self, X: ArrayLike) -> Array:
        with as_input_errors():
            self._check_fitted()
            return self._points(X, fitting=False)

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_")

    def _points(self, X: Any, fitting: bool) -> Array:
        flat = isinstance(X, list | tuple | range) and not np.ndim(X[:1] or 0) > 1
        if flat or getattr(X, "ndim", 2) == 1:
            X = np.reshape(X, (-1, 1)) if fitting or self.n_features_in_ == 1 else X
        x = X
        if not (type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size):
            options = {"ensure_all_finite": False, "ensure_min_samples": int(fitting)}
            x = check_array(X, dtype=float, estimator=self, input_name="X", **options)
        # Looking for column names takes scikit-learn longer than a small search takes us.
        nameless = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if nameless and (fitting or x.shape[1] == self.n_features_in_):
            self.n_features_in_: int = x.shape[1]
        else:
            validate_data(self, X, reset=fitting, skip_check_array=True)
        if not np.isfinite(x).all():
            raise InputError(f"row {np.argmin(np.isfinite(x).all(axis=1))} has NaN or infinity")
        return x


@contextlib.contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's complaints, as ours."""
    try:
        yield
    except NotFittedError as error:
        raise NotFitted(str(error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None
    except TypeError as error:
        raise WrongType(str(error)) from None


def _labels(y: Any) -> Array:
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU":
        return y
    # As objects first: among text, NumPy would make a missing label the word "nan".
    labels = column_or_1d(np.asarray(y, object if isinstance(y, list | tuple) else None), warn=True)
    if labels.dtype.kind in "Of" and len(missing := np.flatnonzero(isna(labels))):
        raise InputError(f"the label in row {missing[0]} is missing, or NaN")
    if labels.dtype == object:
        words = {issubclass(kind, str) for kind in set(map(type, labels))}
        if len(words) > 1:
            raise InputError("the labels must be all numbers or all text")
        if isinstance(y, list | tuple) or words == {False}:
            labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return labels


def _numbered(labels: Array) -> tuple[Array, Array]:
    """The classes in order, and each label's place among them."""
    # Small whole numbers need no sort. Their bits together bound them all, in one pass.
    if labels.dtype.kind == "i" and 0 <= np.bitwise_or.reduce(labels) < 2**10:
        present = np.bincount(labels) > 0
        classes = present.nonzero()[0].astype(labels.dtype)
        return classes, labels if present.all() else (present.cumsum() - 1).take(labels)
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)

"""``LGBMClassifier``."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._core import _cluster, _params
from .._core._dtypes import HostArray
from .._core._errors import LightGBMError
from .._input import _device, _roles, _vectors
from .._predict import names_kind
from ..callback import Callback
from ._base_model import BaseModel
from ._bases import ClassifierMixin
from ._inputs import Sample, check_present, has_several_targets
from ._model import EvalMetric, Features, Fitting, LGBMModel, Self, as_list
from ._scoring import own_score_params, usual_score

_METRIC_KINDS = {
    f"{prefix}{kind}": kind for kind in ("logloss", "error") for prefix in ("", "binary_", "multi_")
}
_MANY_CLASSES = 1 << 16


def _targets(sample: Sample) -> tuple[HostArray, bool]:
    """Return a sample's targets on the host, and whether those are only the distinct ones.

    They are taken out of `X` if they are a column, and stay on their GPU if they can.
    """
    if isinstance(sample.y, str):
        sample.X, sample.y = _roles.split_off(sample.X, sample.y)
        check_present(sample.y)
    if not _device.is_on_gpu(sample.y):
        return np.asarray(sample.y), False
    source = _device.view(sample.y, "y")
    can_sort = len(source.shape) == 1 and source.shape[0] < 2**31
    found = _vectors.distinct(sample.y, "y", _MANY_CLASSES) if can_sort else None
    if found is None or not np.all(np.abs(found[0]) < 2**53):
        return _device.to_host(sample.y, "y"), False
    return found[0].astype(source.dtype), True


def _check_indicators(y: HostArray) -> None:
    """Raise unless each cell says whether a row has a label, or is unknown."""
    wrong = np.argwhere((y != 0) & (y != 1) & (y == y))
    if len(wrong):
        row, column = wrong[0]
        raise ValueError(
            f"A y of several columns must hold only 0, 1 and NaN, but row {row} has "
            f"{y[row, column]} in column {column}. For other classes, use MultiOutputClassifier"
        )


class LGBMClassifier(ClassifierMixin, LGBMModel):
    """Boosted trees that predict a class, or which of several labels a row has.

    The parameters are ``LGBMModel``'s.
    """

    _classes: HostArray
    _is_multi_label = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput": True, "multilabel": True}

    @property
    def classes_(self) -> HostArray:
        """The classes, sorted: the order of the columns of ``predict_proba``.

        Several labels go by the numbers of their columns.
        """
        classes: HostArray = self._if_fitted("_classes")
        if self._is_multi_label:
            return np.arange(self.booster_.num_model_per_iteration())
        names = self.booster_._model.class_names  # the trees may have been replaced since `fit`
        return classes if names is None or names == classes.tolist() else np.array(names)

    @property
    def n_classes_(self) -> int:
        """The number of classes, or of labels."""
        return len(self.classes_)

    def _find_classes(self, y: HostArray, is_distinct: bool) -> HostArray:
        from sklearn.utils.multiclass import check_classification_targets

        if (cluster := _cluster.current()) is not None:
            y, is_distinct = cluster.union(np.unique(y)), True
        # scikit-learn warns if no value recurs.
        check_classification_targets(y.repeat(2) if is_distinct else y)
        return np.unique(y)

    def _encode(self, sample: Sample, y: HostArray, is_distinct: bool) -> None:
        if len(self._classes) == 2:  # several times faster than a search
            labels = (y == self._classes[1]).astype(np.intp)
        else:
            labels = np.searchsorted(self._classes, y).clip(max=len(self._classes) - 1)
        unseen = y[self._classes[labels] != y]
        if len(unseen):
            raise ValueError(f"y contains previously unseen labels: {np.unique(unseen).tolist()}")
        labels = labels.astype(np.float32)
        if is_distinct:
            sample.y = _vectors.recoded(sample.y, y, labels)
        elif _device.is_on_gpu(sample.y):
            sample.y = _device.family(sample.y).upload(labels)
        else:
            sample.y = labels
        if isinstance(sample.class_weight, dict):
            classes, weights = self._classes.tolist(), sample.class_weight
            # A fold may lack a class. If a class also lacks a weight, a name is likely wrong.
            if (unknown := [key for key in weights if key not in classes]) and any(
                value not in weights for value in classes
            ):
                raise ValueError(f"class_weight has {unknown}, which are not classes in y")
            sample.class_weight = {i: weights.get(value, 1.0) for i, value in enumerate(classes)}

    def _encode_targets(
        self, training: Sample, validation: list[Sample], base: BaseModel | None
    ) -> None:
        self._is_multi_label = has_several_targets(training)
        if any(has_several_targets(sample) != self._is_multi_label for sample in validation):
            raise ValueError("A validation set's y must have the columns of the training set's")
        y, is_distinct = _targets(training)
        if self._is_multi_label:
            self._classes = np.arange(2).astype(y.dtype)
            for labels in y, *(_targets(sample)[0] for sample in validation):
                _check_indicators(labels)
            return
        found = self._find_classes(y, is_distinct)
        self._classes = found if base is None else base.classes_for(found)
        self._encode(training, y, is_distinct)
        for sample in validation:
            self._encode(sample, *_targets(sample))

    def _can_keep(self, objective: Any) -> bool:
        traits = _params.traits_of(objective)
        return bool(callable(objective) or traits.is_multiclass or traits.is_probability)

    def _fit_own_rows(self, fitting: Fitting) -> None:
        super()._fit_own_rows(fitting)
        names = self._classes.tolist()
        can_save = all(isinstance(n, str | int | float) and "\0" not in str(n) for n in names)
        n_outputs = max(self.booster_.num_model_per_iteration(), 2)
        if can_save and len(names) <= n_outputs and names != list(range(len(names))):
            self.booster_._model.name_classes(names)

    def _defaults(self) -> tuple[str | None, str | None]:
        is_binary = len(self._classes) <= 2
        return ("binary", "binary_logloss") if is_binary else ("multiclass", "multi_logloss")

    def _training_params(self, objective: Any, fitting: Fitting) -> _params.Params:
        is_multiclass = len(self._classes) > 2 or _params.traits_of(objective).is_multiclass
        prefix = "multi_" if is_multiclass else "binary_"
        fitting.eval_metric = [
            prefix + _METRIC_KINDS[metric] if metric in _METRIC_KINDS else metric
            for metric in as_list(fitting.eval_metric)
        ]
        params = super()._training_params(objective, fitting)
        name = "custom" if callable(objective) else _params.resolved(params, "objective")
        if own_score_params(name, params):
            raise ValueError(
                f"These predictions of objective={name} are no probabilities: use LGBMRegressor"
            )
        if len(self._classes) > 2:
            return _params.merged(params, {"num_class": len(self._classes)})
        return _params.merged({"num_class": 2}, params) if is_multiclass else params

    def fit(  # type: ignore[override]
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_metric: EvalMetric = None,
        feature_name: Features = "auto",
        categorical_feature: Features = "auto",
        callbacks: Iterable[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train the classifier.

        If it fails, the estimator stays as it was.

        Args:
            X: The features, in any form that ``Dataset`` takes.
            y: Each row's class, of any type, or the name of their column in `X`. Several columns
                are as many labels, each 0, 1, or NaN if it is unknown.
            sample_weight: A weight for each row.
            init_score: Raw scores to start from.
            eval_set: A list of ``(X, y)`` pairs. Deprecated: use `eval_X` and `eval_y`.
            eval_names: The validation sets' names.
            eval_sample_weight: The validation set's weights, or a list of them for several sets.
            eval_class_weight: A list with each validation set's class weights.
            eval_init_score: A list with each validation set's initial scores.
            eval_metric: Metrics to add: names, or ``f(y_true, y_pred[, weight[, group]])``
                returning ``(name, value, higher_is_better)``. ``"logloss"`` and ``"error"`` suit
                any number of classes.
            feature_name: The columns' names, or ``"auto"`` for those of `X`.
            categorical_feature: The names or positions of the categorical columns. ``"auto"`` takes
                string columns and unordered category columns.
            callbacks: Functions to call each round, such as ``early_stopping(20)``.
            init_model: A Booster, a model file or a fitted estimator to continue from. Its
                objective holds unless this estimator has one. Its classes hold too, and new ones
                are refused.
            eval_X: The features of a validation set, or a tuple of several.
            eval_y: Their targets, or a tuple of them.

        Returns:
            This estimator.
        """
        return LGBMModel.fit(
            self,
            X,
            y,
            sample_weight=sample_weight,
            init_score=init_score,
            eval_set=eval_set,
            eval_names=eval_names,
            eval_sample_weight=eval_sample_weight,
            eval_class_weight=eval_class_weight,
            eval_init_score=eval_init_score,
            eval_metric=eval_metric,
            feature_name=feature_name,
            categorical_feature=categorical_feature,
            callbacks=callbacks,
            init_model=init_model,
            eval_X=eval_X,
            eval_y=eval_y,
        )

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        background: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Choose each row's likeliest class.

        With a custom objective that is the class with the highest raw score, or of two the second
        if the score is above 0.

        Args:
            X: The rows: anything that a ``Dataset`` can be made from, apart from a saved Dataset.
            raw_score: Return scores before the objective's transform.
            start_iteration: The first round to use.
            num_iteration: How many rounds to use; below 1 for all. None stops at the best round
                when starting from the first.
            pred_leaf: Return the leaf that each row reaches in each tree.
            pred_contrib: Return each feature's SHAP value and then the expected value, for each
                class.
            validate_features: Raise unless a frame's columns are the model's, in order.
            pred_interactions: Return SHAP interaction values.
            background: Rows like `X`, against which `pred_contrib` gives interventional values.
            **kwargs: Further arguments of ``Booster.predict``, such as ``init_score``, and
                parameters.

        Returns:
            A class for each row. With several labels, a row has 1 for each that is likelier than
            not, and 0 for the others. The options give what they give in ``Booster.predict``.
        """
        is_custom = callable(self._objective)
        result = self.predict_proba(
            X,
            raw_score=raw_score or is_custom,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            validate_features=validate_features,
            pred_interactions=pred_interactions,
            background=background,
            **kwargs,
        )
        if raw_score or pred_leaf or pred_contrib or pred_interactions or names_kind(kwargs):
            return result
        if is_custom and len(result.shape) == 1:
            result = _computed(_both_scores, result)
        names = self._classes if self._is_multi_label else self.classes_

        def choose(_: Any, p: Any, classes: Any) -> Any:
            if self._is_multi_label:
                return classes[(p > (0 if is_custom else 0.5)) * 1]
            return classes[p.argmax(1)]

        if not _device.is_on_gpu(result):
            return choose(np, result, names)
        if names.dtype.kind not in "fiub":  # a GPU array cannot hold them
            return choose(np, _device.to_host(result, "The result"), names)
        return _device.family(result).compute(choose, result, names)

    def predict_proba(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        *,
        pred_interactions: bool = False,
        background: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Estimate the classes' probabilities.

        With a custom objective it raises, since the link is not known: use ``decision_function``.

        Args:
            X: The rows: anything that a ``Dataset`` can be made from, apart from a saved Dataset.
            raw_score: Return scores before the objective's transform.
            start_iteration: The first round to use.
            num_iteration: How many rounds to use; below 1 for all. None stops at the best round
                when starting from the first.
            pred_leaf: Return the leaf that each row reaches in each tree.
            pred_contrib: Return each feature's SHAP value and then the expected value, for each
                class.
            validate_features: Raise unless a frame's columns are the model's, in order.
            pred_interactions: Return SHAP interaction values.
            background: Rows like `X`, against which `pred_contrib` gives interventional values.
            **kwargs: Further arguments of ``Booster.predict``, such as ``init_score``, and
                parameters.

        Returns:
            A row for each row of `X`, with a column for each of ``classes_``. The options give what
            they give in ``Booster.predict``.
        """
        options = raw_score, start_iteration, num_iteration, pred_leaf, pred_contrib
        result = super().predict(
            X,
            *options,
            validate_features,
            pred_interactions=pred_interactions,
            background=background,
            **kwargs,
        )
        if raw_score or pred_leaf or pred_contrib or pred_interactions or names_kind(kwargs):
            return result
        if callable(self._objective):
            raise LightGBMError(
                "Cannot compute class probabilities, since the link of a custom objective is not "
                "known. Apply it to the scores from decision_function, or from raw_score=True"
            )
        if len(result.shape) == 2:
            return _computed(_probability, result) if self._is_multi_label else result
        objective = _params.get(self.booster_.params, "objective")
        if _params.resolved({"objective": objective}, "objective") == "cross_entropy_lambda":
            result = _computed(_chance_of_any, result)
        return _computed(_both_classes, result)

    def decision_function(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Compute the scores before the objective's transform.

        Args:
            X: The rows: anything that a ``Dataset`` can be made from, apart from a saved Dataset.
            start_iteration: The first round to use.
            num_iteration: How many rounds to use; below 1 for all. None stops at the best round
                when starting from the first.
            validate_features: Raise unless a frame's columns are the model's, in order.
            **kwargs: Further arguments of ``Booster.predict``, such as ``init_score``, and
                parameters.

        Returns:
            A score for each row, or a row of them for more than two classes or several labels.
        """
        options = start_iteration, num_iteration, False, False, validate_features
        return super().predict(X, True, *options, **kwargs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Judge the predictions for some rows. Higher is better.

        Args:
            X: The rows.
            y: Their true classes or labels.
            sample_weight: A weight for each row.

        Returns:
            The accuracy. With several labels, a row is right if all its known ones are.
        """
        return usual_score("accuracy_score", y, self.predict(X), sample_weight)


def _chance_of_any(namespace: Any, rate: Any) -> Any:
    return -namespace.expm1(-rate)


def _probability(namespace: Any, mean: Any) -> Any:
    return namespace.clip(mean, 0.0, 1.0)  # a regression's estimate can overshoot


def _both_classes(namespace: Any, mean: Any) -> Any:
    probability = _probability(namespace, mean)
    return namespace.stack([1.0 - probability, probability], 1)


def _both_scores(namespace: Any, score: Any) -> Any:
    return namespace.stack([-score, score], 1)


def _computed(function: Callable[[Any, Any], Any], values: Any) -> Any:
    if _device.is_on_gpu(values):
        return _device.family(values).compute(function, values)
    return function(np, values)

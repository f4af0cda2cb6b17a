"""``LGBMModel``: what the three estimators share."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from .. import _ingest, _stored
from .._core import _cluster, _log, _params
from .._core._errors import LightGBMError
from .._dataset import Dataset
from .._input import _device, _records, _roles, _vectors
from ..callback import Callback, History, record_evaluation
from . import _inputs
from ._base_model import BaseModel
from ._bases import IS_INSTALLED, BaseEstimator
from ._class_weights import weighted_by_class
from ._custom import OnDataset
from ._fitted import FittedAttributes
from ._holdout import Holdout
from ._inputs import Sample

Self = TypeVar("Self", bound="LGBMModel")
EvalMetric = str | Callable[..., Any] | list[str | Callable[..., Any]] | None
Features = Iterable[str] | Iterable[int] | str

_NOT_PARAMETERS = ("importance_type", "n_estimators", "class_weight", "silent")
_SEED_LIMIT = 2**31 - 1


def as_list(value: Any) -> list[Any]:
    """Return one item or several as a list, without any None."""
    values = value if isinstance(value, list | tuple | set) else [value]
    return [item for item in values if item is not None]


def draw_seed(random_state: Any) -> Any:
    """Return a seed as it is, or one from a NumPy generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEED_LIMIT))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEED_LIMIT))
    return random_state


def _with_threads(params: _params.Params) -> _params.Params:
    """Settle ``n_jobs``, whose negative values count back from the number of CPUs."""
    named = {key: value for key, value in params.items() if key != "n_jobs"}
    n_jobs = _params.number(named, "num_threads", params.get("n_jobs"))
    if n_jobs is None or n_jobs == -1:
        n_jobs = 0
    elif n_jobs < 0:
        n_jobs = max(importlib.import_module("joblib").cpu_count() + 1 + n_jobs, 1)
    return {**_params.without(params, "num_threads"), "num_threads": n_jobs}


def _is_weighted(sample: Sample, params: _params.Params) -> bool:
    """Say whether a sample was given weights that may differ from row to row."""
    weight: Any = _roles.weights_in(sample.X, params) if sample.weight is None else sample.weight
    if sample.class_weight is not None or isinstance(weight, str) or _device.is_on_gpu(weight):
        return True
    return np.ndim(weight) > 0 and len(np.unique(_vectors.on_host(weight, "The weight"))) > 1


@dataclasses.dataclass
class Fitting:
    """The arguments of one call of ``fit``."""

    training: Sample
    validation: list[Sample]
    eval_names: list[str] | None
    eval_metric: EvalMetric
    feature_name: Features
    categorical_feature: Features
    callbacks: Iterable[Callback] | None
    init_model: Any
    params: _params.Params = dataclasses.field(default_factory=dict)  # to use if none is set


class LGBMModel(FittedAttributes, BaseEstimator):
    """Boosted trees for any objective. The classifier, regressor and ranker build on this."""

    def __init__(
        self,
        *,
        boosting_type: str = "gbdt",
        num_leaves: int = 31,
        max_depth: int = -1,
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample_for_bin: int = 200000,
        objective: str | Callable[..., Any] | None = None,
        class_weight: dict[Any, float] | str | None = None,
        min_split_gain: float = 0.0,
        min_child_weight: float = 1e-3,
        min_child_samples: int = 20,
        subsample: float = 1.0,
        subsample_freq: int = 0,
        colsample_bytree: float = 1.0,
        reg_alpha: float = 0.0,
        reg_lambda: float = 0.0,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        importance_type: str = "split",
        **kwargs: Any,
    ) -> None:
        """Choose the parameters. Nothing is checked or trained until ``fit``.

        Args:
            boosting_type: ``"gbdt"``, ``"dart"`` or ``"rf"``.
            num_leaves: The most leaves in a tree.
            max_depth: The greatest depth of a leaf; below 1 for no limit.
            learning_rate: The factor that each tree's values are shrunk by.
            n_estimators: The number of rounds.
            subsample_for_bin: How many rows the bins are found from.
            objective: An objective's name, or ``f(y_true, y_pred[, weight[, group]])`` returning
                the gradient and the Hessian. Weights that it does not take multiply both. None
                means ``regression``, ``binary`` or ``multiclass``, or ``lambdarank``, as suits the
                estimator.
            class_weight: A dictionary with a weight for each class, or ``"balanced"``. It
                multiplies ``sample_weight``, and is refused with several labels.
            min_split_gain: The least gain for which a leaf is split.
            min_child_weight: The least sum of Hessians in a leaf.
            min_child_samples: The fewest rows in a leaf.
            subsample: The share of rows that each tree sees, if `subsample_freq` is set.
            subsample_freq: Draw those rows anew after this many rounds; 0 for no sampling.
            colsample_bytree: The share of columns that each tree sees.
            reg_alpha: The L1 penalty on leaf values.
            reg_lambda: The L2 penalty on leaf values.
            random_state: A seed, or a NumPy generator to draw one from.
            n_jobs: The number of CPU threads. None and -1 mean all, -2 all but one, and so on.
            importance_type: What ``feature_importances_`` holds: ``"split"`` or ``"gain"``.
            **kwargs: Any other parameter, such as ``device_type``. With ``validation_fraction``, a
                share or a number of rows, ``fit`` sets those aside and stops early on them, unless
                it is given a validation set. The patience is ``n_iter_no_change``, or 10.
        """
        if not IS_INSTALLED:
            raise LightGBMError("The estimators need scikit-learn: pip install scikit-learn")
        self.boosting_type = boosting_type
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample_for_bin = subsample_for_bin
        self.objective = objective
        self.class_weight = class_weight
        self.min_split_gain = min_split_gain
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.subsample = subsample
        self.subsample_freq = subsample_freq
        self.colsample_bytree = colsample_bytree
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.importance_type = importance_type
        self._other_params: dict[str, Any] = {}
        self.set_params(**kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.one_d_labels = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return _stored.numbered(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        base: Any = super()
        base.__setstate__(_stored.checked(state, self))

    def _more_tags(self) -> dict[str, Any]:
        """Return the tags as scikit-learn before 1.6 reads them."""
        return {"allow_nan": True, "X_types": ["2darray", "sparse", "1dlabels"]}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Read the parameters.

        Args:
            deep: Add those of any parameter that is itself an estimator.

        Returns:
            All of them by name, those given as extra keywords too.
        """
        params = {name: getattr(self, name) for name in _OWN_PARAMETERS}
        params.update(super().get_params(deep))
        params.update({name: getattr(self, name) for name in self._other_params})
        return params

    def set_params(self: Self, **params: Any) -> Self:
        """Change parameters.

        Args:
            **params: Arguments of the constructor, or any other parameters.

        Returns:
            This estimator.
        """
        for name, value in params.items():
            setattr(self, name, value)
            if name not in _OWN_PARAMETERS:
                self._other_params[name] = value
        return self

    def _defaults(self) -> tuple[str | None, str | None]:
        """Return the objective to use if none is given, and the metric for a custom one."""
        return None, None

    def _can_keep(self, objective: Any) -> bool:
        """Say whether the objective of a model that is continued suits this kind of estimator."""
        return bool(objective != "custom")

    def _choose_objective(self, params: _params.Params) -> Any:
        """Return the objective that the parameters give, or None."""
        for alias in _params.spellings("objective")[1:]:
            if params.get(alias) is not None:
                _log.warning(
                    f"Found '{alias}' in params. Will use it instead of 'objective' argument"
                )
                return params[alias]
        return self.objective or None

    def _settle_params(
        self, fitting: Fitting, base: BaseModel | None
    ) -> tuple[Any, _params.Params]:
        """Return the objective that holds, and the parameters of the run."""
        objective = self._choose_objective(self.get_params(deep=False))
        is_kept = objective is None and base is not None and self._can_keep(base.objective)
        objective = base.objective if base and is_kept else objective or self._defaults()[0]
        if objective is None:
            raise ValueError("Unknown LGBMModel type: give it an objective")
        params = self._training_params(objective, fitting)
        if is_kept and not callable(objective):
            del params["objective"]  # the library then takes over its settings too
        return objective, params

    def _training_params(self, objective: Any, fitting: Fitting) -> _params.Params:
        given = self.get_params(deep=False)
        for name in ("sample_weight", "eval_sample_weight", "eval_class_weight"):
            if given.get(name) is not None:
                raise ValueError(f"{name} is an argument of fit, not a parameter of the estimator")
        params = {key: value for key, value in given.items() if key not in _NOT_PARAMETERS}
        params["random_state"] = draw_seed(params["random_state"])
        params = _params.merged(fitting.params, _params.without(params, "objective"))
        params["objective"] = (
            OnDataset(objective, "objective") if callable(objective) else objective
        )
        metrics = as_list(self._defaults()[1] if callable(objective) else objective)
        if any(key in params for key in _params.spellings("metric")):
            metrics = as_list(_params.get(params, "metric"))
        added = [name for name in as_list(fitting.eval_metric) if isinstance(name, str)]
        metrics = [name for name in added if name not in metrics] + metrics
        return _with_threads({**_params.without(params, "metric"), "metric": metrics})

    def _checked(self, sample: Sample, min_rows: int) -> Sample:
        sample = dataclasses.replace(sample, y=_inputs.checked_target(self, sample.y))
        if _inputs.is_plain(sample.X):
            sample.X = _inputs.checked_matrix(self, sample.X, 0 if _cluster.current() else min_rows)
            if isinstance(sample.weight, int | float):
                sample.weight = np.full(sample.X.shape[0], sample.weight)
            elif sample.weight is not None and not _device.is_on_gpu(sample.weight):
                sample.weight = _vectors.on_host(sample.weight, "sample_weight")
            _inputs.check_lengths(sample)
        return sample

    def _encode_targets(
        self, training: Sample, validation: list[Sample], base: BaseModel | None
    ) -> None:
        """Turn the samples' targets into labels, in place."""

    def _make_dataset(self, sample: Sample, **options: Any) -> Dataset:
        weight = sample.weight
        if sample.class_weight is not None:
            weight = weighted_by_class(sample, self.get_params(deep=False))
        fields = {"weight": weight, "group": sample.group, "init_score": sample.init_score}
        dataset = Dataset(sample.X, sample.y, **fields, **options)
        if (cluster := _cluster.current()) is not None:
            dataset._distribute(cluster, sample.runs)
        return dataset

    def _fit(self: Self, fitting: Fitting) -> Self:
        before = dict(vars(self))
        try:
            with _cluster.using(_cluster.cluster_for(self.get_params(deep=False))):
                self._fit_own_rows(fitting)
        except BaseException:
            self.__dict__ = before  # the classes of the trees that it still has
            raise
        return self

    def _metrics(self, fitting: Fitting) -> list[OnDataset]:
        metrics = [OnDataset(f, "eval") for f in as_list(fitting.eval_metric) if callable(f)]
        may_hold_out = any(
            getattr(self, n, None) for n in ("validation_fraction", "early_stopping")
        )
        judged = fitting.validation or [fitting.training] * may_hold_out
        if metrics and any(_is_weighted(s, self.get_params(deep=False)) for s in judged):
            for metric in metrics:
                metric.check_takes_weights()
        return metrics

    def _fit_own_rows(self, fitting: Fitting) -> None:
        fitting.training.class_weight = self.class_weight
        metrics = self._metrics(fitting)
        base = None if fitting.init_model is None else BaseModel(fitting.init_model)
        is_training = [sample.is_same_as(fitting.training) for sample in fitting.validation]
        training = self._checked(fitting.training, min_rows=2)
        validation = [self._checked(sample, min_rows=1) for sample in fitting.validation]
        self._encode_targets(training, validation, base)
        objective, params = self._settle_params(fitting, base)
        callbacks = list(fitting.callbacks or ())
        holdout = Holdout.taken_from(params, callbacks)
        train_set = self._make_dataset(
            training,
            feature_name=fitting.feature_name,
            categorical_feature=fitting.categorical_feature,
        )
        valid_sets = [
            train_set if is_same else self._make_dataset(sample, reference=train_set)
            for sample, is_same in zip(validation, is_training, strict=True)
        ]
        if holdout.size and all(is_training):
            train_set, held = holdout.split(train_set, params, by_class=hasattr(self, "_classes"))
            valid_sets = [*[train_set] * len(valid_sets), held]
        history: History = {}
        self._Booster = importlib.import_module(__package__).train(
            params=params,
            train_set=train_set,
            num_boost_round=self.n_estimators,
            valid_sets=valid_sets,
            valid_names=fitting.eval_names,
            feval=metrics,
            init_model=base and base.booster,
            callbacks=[*callbacks, record_evaluation(history)],
        )
        self._objective, self._evals_result, self._n_features_in = objective, history, -1
        self._fitted_with_feature_names = _ingest.are_given(self.feature_name_)
        self.fitted_ = True

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: list[str] | None = None,
        eval_sample_weight: Any = None,
        eval_class_weight: Any = None,
        eval_init_score: Any = None,
        eval_group: Any = None,
        eval_metric: EvalMetric = None,
        feature_name: Features = "auto",
        categorical_feature: Features = "auto",
        callbacks: Iterable[Callback] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
    ) -> Self:
        """Train the model.

        If it fails, the estimator stays as it was.

        Args:
            X: The features, in any form that ``Dataset`` takes.
            y: The targets, or the name of their column in `X`. Several columns give as many
                outputs, and there NaN stands for an unknown target.
            sample_weight: A weight for each row.
            init_score: Raw scores to start from.
            group: For ranking, the number of rows in each query.
            eval_set: A list of ``(X, y)`` pairs. Deprecated: use `eval_X` and `eval_y`.
            eval_names: The validation sets' names.
            eval_sample_weight: The validation set's weights, or a list of them for several sets.
            eval_class_weight: A list with each validation set's class weights.
            eval_init_score: A list with each validation set's initial scores.
            eval_group: A list with each validation set's query sizes.
            eval_metric: Metrics to add: names, or ``f(y_true, y_pred[, weight[, group]])``
                returning ``(name, value, higher_is_better)``.
            feature_name: The columns' names, or ``"auto"`` for those of `X`.
            categorical_feature: The names or positions of the categorical columns. ``"auto"`` takes
                string columns and unordered category columns.
            callbacks: Functions to call each round, such as ``early_stopping(20)``.
            init_model: A Booster, a model file or a fitted estimator to continue from. Its
                objective holds unless this estimator has one.
            eval_X: The features of a validation set, or a tuple of several.
            eval_y: Their targets, or a tuple of them.

        Returns:
            This estimator.
        """
        validation = _inputs.validation_samples(
            eval_set,
            eval_X,
            eval_y,
            eval_sample_weight=eval_sample_weight,
            eval_init_score=eval_init_score,
            eval_group=eval_group,
            eval_class_weight=eval_class_weight,
        )
        training = Sample(X, y, sample_weight, init_score, group)
        options = eval_names, eval_metric, feature_name, categorical_feature, callbacks, init_model
        return self._fit(Fitting(training, validation, *options))

    def _prediction_params(self, overrides: _params.Params) -> _params.Params:
        params = {"n_jobs": self.n_jobs}
        for name in self._other_params:
            value = getattr(self, name)
            # "cuda" is left behind, so that a model from a GPU machine predicts on any other.
            is_cpu = _params.resolved({name: value}, "device_type") == "cpu"
            if (
                is_cpu
                or _params.group(name) == "predict"
                or name in _params.spellings("num_threads")
            ):
                params[name] = value
        params = _with_threads(_params.merged(params, overrides))
        return params if params["num_threads"] else _params.without(params, "num_threads")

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
        """Apply the model to rows.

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
            A value for each row, or a row of them for several outputs. The options give what they
            give in ``Booster.predict``.
        """
        booster, name = self.booster_, type(self).__name__
        params = self._prediction_params(kwargs)
        if not _records.are_records(X) and _inputs.is_plain(X):
            X = _inputs.checked_matrix(self, X, min_rows=1)
            is_checked = not _params.is_on(params, "predict_disable_shape_check")
            if is_checked and X.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {X.shape[1]} features, but {name} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            if self._fitted_with_feature_names:
                _log.warning(
                    f"X does not have valid feature names, but {name} was fitted with feature names"
                )
        return booster.predict(
            X,
            start_iteration=start_iteration,
            num_iteration=num_iteration,
            raw_score=raw_score,
            pred_leaf=pred_leaf,
            pred_contrib=pred_contrib,
            validate_features=validate_features,
            pred_interactions=pred_interactions,
            background=background,
            **params,
        )


_OWN_PARAMETERS = tuple(inspect.signature(LGBMModel.__init__).parameters)[1:-1]

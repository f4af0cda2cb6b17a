"""The half of ``Booster`` that needs only trees: predicting, saving and looking inside."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from ctypes import byref, c_double
from typing import Any, TypeVar

import numpy as np

from . import _dump, _ingest, _inspect
from ._core import _params
from ._core._calls import call
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._core._native import ModelFormat, PredictKind, Rounds, lib
from ._dataset import Dataset
from ._model import ALL_ROUNDS, Model, rounds
from ._predict import Options, Prediction, explaining_kind, predict_few, survival_times

Self = TypeVar("Self", bound="Fitted")

NO_LOCK = contextlib.nullcontext()
_VALUE, _RAW = PredictKind.VALUE, PredictKind.RAW  # members are slow to look up


def _leaf(tree_id: int, leaf_id: int) -> tuple[int, int]:
    if max(abs(tree_id), abs(leaf_id)) >= 2**31:  # ctypes would drop the high bits
        raise LightGBMError(f"There is no leaf {leaf_id} in tree {tree_id}")
    return tree_id, leaf_id


class Fitted:
    """A model. ``Booster`` adds training to it."""

    def __init__(self, model: Model) -> None:
        self._forget_best()
        self._model = model
        self._lock: contextlib.AbstractContextManager[Any] = NO_LOCK  # a trainer's, while it runs
        self._place({})

    def _forget_best(self) -> None:
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self.best_params: dict[str, Any] = {}
        self.trials: list[dict[str, Any]] = []

    def _place(self, params: _params.Params) -> None:
        """Keep predictions off the GPUs that training was kept off, and as quiet."""
        self._placement = _params.only(params, "gpu_device_id", "verbosity")
        if _params.resolved(params, "device_type") == "cpu":
            self._placement["device_type"] = "cpu"
        self._known_options: dict[tuple[Any, ...], Options] = {}

    def _options(self, kwargs: _params.Params) -> Options:
        """Return the parameters of a prediction, which a server repeats for every row."""
        try:
            key = tuple(kwargs.items())
            return self._known_options[key]
        except KeyError:
            options = Options(_params.merged(self._placement, kwargs))
            self._known_options = {key: options}
            return options
        except TypeError:  # a value is a list
            return Options(_params.merged(self._placement, kwargs))

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        *,
        init_score: Any = None,
        pred_interactions: bool = False,
        background: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Apply the model to rows. Several threads may do so at once.

        A Booster that was trained with ``device_type="cpu"`` or a ``gpu_device_id`` predicts there
        too.

        Args:
            data: The rows: anything that a ``Dataset`` can be made from, apart from a saved
                Dataset.
            start_iteration: The first round to use.
            num_iteration: How many rounds to use; below 1 for all. None stops at the best round
                when starting from the first.
            raw_score: Return scores before the objective's transform.
            pred_leaf: Return the leaf that each row reaches in each tree: ``(n, trees)``.
            pred_contrib: Return each feature's SHAP value and then the expected value, for each
                class: ``(n, K * (F + 1))``. Sparse input gives a sparse matrix, or a list of K.
            data_has_header: Whether a text file begins with column names.
            validate_features: Raise unless a frame's columns are the model's, in order.
            init_score: Raw scores to start from, as given to the training Dataset. They are added
                before the objective's transform.
            pred_interactions: Return SHAP interaction values: ``(n, F + 1, F + 1)``, or ``(n, K, F
                + 1, F + 1)``.
            background: Rows like `data`. With ``pred_contrib`` the SHAP values are then
                interventional ones against these, and the expected value is their mean raw score.
            **kwargs: Parameters, such as ``num_threads``, ``device_type`` or ``pred_early_stop``.

        Returns:
            For n rows, an array of shape ``(n,)``, or ``(n, K)`` for K classes or outputs. The
            options above give their own shapes, in which F is the number of features. Input on a
            GPU gets an array of its own library on that GPU, or else a ``DeviceArray``.
        """
        options = self._options(kwargs)
        kind = _RAW if raw_score else _VALUE
        if pred_leaf or pred_contrib:
            kind = PredictKind.CONTRIBUTION if pred_contrib else PredictKind.LEAF
        if num_iteration is None:
            num_iteration = self.best_iteration if start_iteration <= 0 else 0
        what = kind, start_iteration, num_iteration
        if options.has_overrides:
            what = options.override(*what)
        if pred_interactions or background is not None:
            what = explaining_kind(what[0], pred_interactions, background is not None), *what[1:]
        with self._lock:
            is_plain = init_score is None and what[0] <= _RAW and not options.has_curves
            if type(data) is np.ndarray and is_plain:
                out = predict_few(self._model.predictor(*what, options.text), data)
                if out is not None:
                    return out
            if isinstance(data, Dataset) or isinstance(background, Dataset):
                raise TypeError("Cannot use Dataset instance for prediction; pass the raw data")
            params = _params.merged(options.params, {"header": True} if data_has_header else {})
            prediction = Prediction(self._model, *what, params, validate_features)
            if background is not None:
                prediction.add_background(background)
            return prediction.run(data, init_score)

    def predict_survival(self, data: Any, times: Any, **kwargs: Any) -> Any:
        """Return survival curves, from a model of ``survival_cox`` or ``survival_aft``.

        Args:
            data: The rows, as for ``predict``.
            times: One time or several, in any order: durations, or numbers in the labels' units.
            **kwargs: Further arguments of ``predict``, such as ``init_score``.

        Returns:
            For each row, its chance of surviving past each of the times: ``(rows, times)``.
        """
        return self.predict(data, **kwargs, survival_times=survival_times(times))

    def baseline_hazard(self) -> tuple[HostArray, HostArray]:
        """Return the steps of a ``survival_cox`` model's curves.

        Returns:
            The distinct times of the training events, ascending, and the cumulative hazard at each
            for a row whose prediction is 1.
        """
        with self._lock:
            return self._model.baseline(self._range(0, None))

    def _range(self, start_iteration: int, num_iteration: int | None) -> Rounds:
        return rounds(
            start_iteration, self.best_iteration if num_iteration is None else num_iteration
        )

    def _text(self, form: ModelFormat, kept: Rounds, importance_type: str = "split") -> str:
        with self._lock:
            return self._model.to_text(form, kept, importance_type)

    def save_model(
        self: Self,
        filename: str | os.PathLike[str],
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Write a model file, which LightGBM reads too.

        Args:
            filename: The file, which is replaced whole or not at all.
            num_iteration: How many rounds to save; below 1 for all. None stops at the best round.
            start_iteration: The first round to save.
            importance_type: Whether the file lists importances by ``"split"`` or by ``"gain"``.

        Returns:
            This Booster.
        """
        with self._lock:
            self._model.save(filename, self._range(start_iteration, num_iteration), importance_type)
        return self

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Write the model as text.

        Args:
            num_iteration: How many rounds to save; below 1 for all. None stops at the best round.
            start_iteration: The first round to save.
            importance_type: Whether the file lists importances by ``"split"`` or by ``"gain"``.

        Returns:
            What ``save_model`` would put in the file.
        """
        kept = self._range(start_iteration, num_iteration)
        return self._text(ModelFormat.TEXT, kept, importance_type)

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """Describe the model as nested dictionaries, laid out as LightGBM's.

        Args:
            num_iteration: How many rounds to describe; below 1 for all. None stops at the best
                round.
            start_iteration: The first round to describe.
            importance_type: Whether importances are by ``"split"`` or by ``"gain"``.
            object_hook: A function that replaces each dictionary, as in ``json.loads``.

        Returns:
            The model's settings, and its trees under ``"tree_info"``.
        """
        kept = self._range(start_iteration, num_iteration)
        text = self._text(ModelFormat.JSON, kept, importance_type)
        dump: dict[str, Any] = _dump.parse(text, object_hook)
        return dump

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """The levels of each column that had any in training. None if columns had no names."""
        with self._lock:
            return self._model.levels() or _ingest.no_levels(self._model.names)

    @pandas_categorical.setter
    def pandas_categorical(self, levels: list[list[Any]] | None) -> None:
        with self._lock:
            changed = self._model.with_levels(levels)
            if (changed.levels() or None) == (self._model.levels() or None):
                return
        if self._lock is not NO_LOCK:
            raise LightGBMError(
                "pandas_categorical cannot change while the Booster can train: "
                "call free_dataset() first"
            )
        self._model = changed

    def trees_to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each node of each tree.

        Nodes are named ``TREE-S<split>`` and ``TREE-L<leaf>``. ``value``, ``weight`` and ``count``
        are a node's output, its sum of Hessians and its number of training rows.
        """
        return _inspect.to_frame(self.dump_model()["tree_info"], self._model.names)

    def get_split_value_histogram(
        self, feature: int | str, bins: int | str | None = None, xgboost_style: bool = False
    ) -> Any:
        """Count the thresholds at which a numerical feature is split.

        Args:
            feature: Its position or name.
            bins: As for ``numpy.histogram``. None gives as many as there are distinct thresholds.
            xgboost_style: Return a table of the right edges and counts of the bins that are not
                empty, rather than ``(counts, edges)``.

        Returns:
            ``(counts, edges)``, as from ``numpy.histogram``. The table of `xgboost_style` is a
            pandas DataFrame, or an array if pandas is not installed.
        """
        if isinstance(feature, str):
            feature = _ingest.position_of(feature, self._model.names)
        trees = self.dump_model()["tree_info"]
        return _inspect.split_histogram(trees, feature, bins, as_table=xgboost_style)

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> HostArray:
        """Measure how much the trees use each feature.

        Args:
            importance_type: ``"split"`` counts a feature's splits, and ``"gain"`` adds up their
                gains.
            iteration: How many rounds count; below 1 for all. None stops at the best round.

        Returns:
            A value for each feature, in the order of ``feature_name``.
        """
        with self._lock:
            return self._model.importance(self._range(0, iteration), importance_type)

    def feature_name(self) -> list[str]:
        """Return the features' names."""
        return list(self._model.names)

    def num_feature(self) -> int:
        """Return the number of features."""
        return int(self._model.info().n_features)

    def current_iteration(self) -> int:
        """Return the number of rounds in the model."""
        return int(self._model.info().n_rounds)

    def num_model_per_iteration(self) -> int:
        """Return the number of trees in a round."""
        return int(self._model.info().n_trees_per_round)

    def class_names(self) -> list[Any] | None:
        """Return the labels for which the classes stand, or None if they are 0, 1 and so on."""
        names = self._model.class_names
        return None if names is None else list(names)

    def num_trees(self) -> int:
        """Return the number of trees."""
        return self.current_iteration() * self.num_model_per_iteration()

    def lower_bound(self) -> float:
        """Return a bound below all raw scores: the sum of the trees' least leaf values.

        It is infinite if a linear leaf has a slope.
        """
        with self._lock:
            return self._model.bounds()[0]

    def upper_bound(self) -> float:
        """Return a bound above all raw scores: the sum of the trees' greatest leaf values.

        It is infinite if a linear leaf has a slope.
        """
        with self._lock:
            return self._model.bounds()[1]

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """Read the value of a leaf.

        Args:
            tree_id: The tree's number, from 0.
            leaf_id: The leaf's number in that tree, as ``pred_leaf`` gives it.

        Returns:
            What the leaf adds to the raw score.
        """
        value = c_double()
        with self._lock:
            call(
                lib.qw_model_leaf_value, self._model.handle, *_leaf(tree_id, leaf_id), byref(value)
            )
        return value.value

    def set_leaf_output(self: Self, tree_id: int, leaf_id: int, value: float) -> Self:
        """Change the value of a leaf.

        Args:
            tree_id: The tree's number, from 0.
            leaf_id: The leaf's number in that tree, as ``pred_leaf`` gives it.
            value: What the leaf is to add to the raw score.

        Returns:
            This Booster.
        """
        with self._lock:
            call(lib.qw_model_set_leaf_value, self._model.handle, *_leaf(tree_id, leaf_id), value)
        return self

    def shuffle_models(self: Self, start_iteration: int = 0, end_iteration: int = -1) -> Self:
        """Put rounds in a random order.

        Args:
            start_iteration: The first round to shuffle, from 0.
            end_iteration: The round to stop before; below 1 to go to the end.

        Returns:
            This Booster.
        """
        first = max(start_iteration, 0)
        if not 0 < end_iteration <= first:
            with self._lock:
                call(lib.qw_model_shuffle, self._model.handle, rounds(first, end_iteration - first))
            end = self.current_iteration()
            if (
                first
                < self.best_iteration
                < (min(end_iteration, end) if end_iteration > 0 else end)
            ):
                self._forget_best()  # other trees come before it now
        return self

    def _snapshot(self, kept: Rounds = ALL_ROUNDS) -> Model:
        with self._lock:
            return self._model.copy(kept)

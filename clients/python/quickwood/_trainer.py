"""The library's trainer, with the Datasets that it scores."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from ctypes import byref, c_bool, c_double, c_int32
from typing import Any

import numpy as np

from ._core import _cluster, _params
from ._core._calls import call, check_stop
from ._core._dtypes import address
from ._core._errors import LightGBMError
from ._core._locks import Lock
from ._core._native import DatasetHandle, TrainerHandle, lib, pointers
from ._core._progress import hush
from ._dataset import Dataset
from ._dataset_locks import locked
from ._input import _device, _vectors
from ._model import Model
from ._results import EvalResult, distinct_name

Objective = Callable[[Any, Dataset], tuple[Any, Any]]
Metric = Callable[[Any, Dataset], Any]
Metrics = Metric | Iterable[Metric] | None


class Trainer:
    """A run of training. It holds the device's memory for as long as it lives."""

    def __init__(self, dataset: Dataset, params: _params.Params, base: Model | None) -> None:
        self.lock = Lock()  # the library leaves it to us to take turns
        self.handle = TrainerHandle()
        self.sets = [dataset]
        self._base = base
        self._hush = hush(_params.is_quiet(params))
        self._is_custom = False
        self._metrics: list[tuple[str, bool]] | None = None
        text = _params.to_text(params)
        with self._scored(dataset) as rows, self._hush:
            call(lib.qw_trainer_create, rows, text, base and base.handle, None, byref(self.handle))
        self._rows = [rows]  # a Dataset gets a new handle if it is binned again
        self.model = Model(lib.qw_trainer_model(self.handle))

    @contextlib.contextmanager
    def _scored(self, dataset: Dataset) -> Iterator[DatasetHandle]:
        """Have a Dataset keep the base model's scores just until the trainer has taken them."""
        with locked(dataset):
            try:
                dataset._continue_from(self._base)
                yield dataset._built()
            finally:
                dataset._forget_base()

    def _check_whole(self) -> None:
        if self.lock.is_torn:
            raise LightGBMError(
                "This process was forked in the middle of a round of this Booster, so it cannot go "
                "on with that run. Continue with train(..., init_model=booster)"
            )

    def _call(self, function: Any, *arguments: Any) -> None:
        self._check_whole()
        with self.lock, self._hush:
            call(function, self.handle, *arguments)

    def device(self) -> str:
        """Return where the run takes place."""
        return str(lib.qw_trainer_device(self.handle).decode())

    def add_validation(self, dataset: Dataset) -> None:
        """Keep scores for another Dataset."""
        with self._scored(dataset) as rows:
            self._call(lib.qw_trainer_add_validation, rows, None)
        self.sets.append(dataset)
        self._rows.append(rows)

    def use_dataset(self, dataset: Dataset) -> None:
        """Train on `dataset` from now on, if it is not the present one."""
        if dataset._handle is not self._rows[0]:
            with self._scored(dataset) as rows:
                self._call(lib.qw_trainer_set_dataset, rows, None)
            self.sets[0], self._rows[0] = dataset, rows

    def set_params(self, params: _params.Params) -> None:
        """Change parameters for the rounds to come."""
        self._call(lib.qw_trainer_set_params, _params.to_text(params))
        self._metrics = None
        if _params.get(params, "objective") is not None:
            self._is_custom = False

    def update(self) -> bool:
        """Train a round. Return whether no tree could split."""
        no_split = c_bool()
        self._call(lib.qw_trainer_update, byref(no_split))
        return no_split.value

    def step(self, first_set: int) -> tuple[int, list[float]]:
        """Train a round. Return the model's rounds, and the metrics of the sets from one on."""
        check_stop()
        self._check_whole()
        n_rounds = c_int32()
        with self.lock:
            values = (c_double * (len(self._built_in_metrics()) * (len(self.sets) - first_set)))()
            is_ready = lib.qw_trainer_is_ahead(self.handle, first_set)
            call(
                lib.instant_step if is_ready else lib.qw_trainer_step,
                self.handle,
                first_set,
                values,
                byref(n_rounds),
            )
        return n_rounds.value, values[:]

    def fit_baseline(self, n_rounds: int) -> None:
        """Give a Cox model the baseline hazard of its first rounds, or of all for 0."""
        self._call(lib.qw_trainer_fit_baseline, max(n_rounds, 0))

    def update_with(self, objective: Objective) -> bool:
        """Train a round on the derivatives that `objective` gives."""
        if not self._is_custom:
            self.set_params({"objective": "custom"})
            self._is_custom = True
        with _cluster.telling(self.sets[0]._cluster):
            gradients, hessians = objective(self.scores(0, raw=True), self.sets[0])
            derivatives = self._flat(gradients, "gradient"), self._flat(hessians, "Hessian")
        no_split = c_bool()
        self._call(lib.qw_trainer_update_custom, *derivatives, byref(no_split))
        return no_split.value

    def _shape(self, index: int) -> tuple[int, int]:
        return lib.qw_dataset_n_rows(self._rows[index]), self.model.info().n_trees_per_round

    def _flat(self, values: Any, what: str) -> _vectors.Vector:
        vector = _vectors.vector(values, what, by_column=True)
        n_rows, n_classes = self._shape(0)
        if vector.shape not in ((n_rows, n_classes), (n_rows * n_classes,)):
            raise ValueError(
                f"The {what} has the shape {vector.shape}, but the training data has {n_rows} rows "
                f"and each round has {n_classes} trees"
            )
        return vector

    def predictions(self, index: int, n_rounds: int) -> Any:
        """Return, on the host, what the first rounds predict for a set. Below 1 means all."""
        out = np.empty(self._shape(index), order="F")
        self._call(lib.qw_trainer_predictions, index, n_rounds, address(out), out.size)
        return out

    def scores(self, index: int, *, raw: bool) -> Any:
        """Return a set's present scores: on the GPU if its labels were given there."""
        n_rows, n_classes = self._shape(index)
        shape, length = (n_rows, n_classes) if n_classes > 1 else (n_rows,), n_rows * n_classes
        label = self.sets[index]._fields.get("label")
        if not _device.is_on_gpu(label):
            out = np.empty(shape, order="F")
            self._call(lib.qw_trainer_scores, index, raw, address(out), length, None)
            return out
        family = _device.family(label)
        array = family.empty(shape, "float64", by_column=n_classes > 1)
        target = _device.view(array, "The scores")
        self._call(lib.qw_trainer_scores, index, raw, target.address, length, byref(target.place))
        return family.deliver(array)

    def _built_in_metrics(self) -> list[tuple[str, bool]]:
        if self._metrics is None:
            count = lib.qw_trainer_n_metrics(self.handle)
            infos = (lib.qw_trainer_metric(self.handle, index) for index in range(count))
            self._metrics = [(info.name.decode(), info.higher_is_better) for info in infos]
        return self._metrics

    def measure(self, indices: Iterable[int]) -> list[float]:
        """Return the built-in metrics of some sets, set after set."""
        values = (c_double * len(self._built_in_metrics()))()
        measured: list[float] = []
        for index in indices if values else ():
            self._call(lib.qw_trainer_evaluate, index, values)
            measured += values[:]
        return measured

    def results(
        self, named: Iterable[tuple[int, str]], measured: list[float], custom: Metrics
    ) -> list[EvalResult]:
        """Return each set's built-in metrics, whose values are given, and then its custom ones."""
        metrics, values, results = self._built_in_metrics(), iter(measured), []
        for index, name in named:
            for metric, maximize in metrics:
                results.append(EvalResult(name, metric, next(values), maximize))
            if custom:
                results += self._custom_results(index, name, custom)
        return results

    def evaluate(self, named: list[tuple[int, str]], custom: Metrics) -> list[EvalResult]:
        """Return all metrics of the sets with these numbers and names."""
        return self.results(named, self.measure(index for index, _ in named), custom)

    def _custom_results(self, index: int, name: str, custom: Metrics) -> Iterator[EvalResult]:
        taken = {metric for metric, _ in self._built_in_metrics()}
        for function in [custom] if callable(custom) else custom or ():
            if function is None:
                continue
            with _cluster.telling(self.sets[index]._cluster):
                answer = function(self.scores(index, raw=False), self.sets[index])
            for item in answer if isinstance(answer, list) else [answer]:
                metric, value, maximize = _custom_result(item)
                taken.add(metric := distinct_name(metric, taken))
                yield EvalResult(name, metric, self._pooled(index, value), maximize)

    def _pooled(self, index: int, value: float) -> float:
        """Give all ranks one value of a custom metric, so that they stop in the same round."""
        cluster = self.sets[index]._cluster
        return value if cluster is None else cluster.mean(value, self._shape(index)[0])

    def rollback(self) -> None:
        """Remove the last round."""
        self._call(lib.qw_trainer_rollback)

    def refit(self, leaves: Any) -> None:
        """Fit the base model's leaf values, given the leaf that each row falls in."""
        self._call(lib.qw_trainer_refit, _vectors.vector(leaves, "The leaves"))


def step_folds(trainers: list[Trainer], first_set: int) -> Iterator[tuple[int, list[float]]]:
    """Have each do what ``Trainer.step`` does, side by side where that is faster."""
    check_stop()
    count, ends = len(trainers), [0]
    with contextlib.ExitStack() as held:
        for trainer in trainers:
            trainer._check_whole()
            held.enter_context(trainer.lock)
            n_sets = len(trainer.sets) - first_set
            ends.append(ends[-1] + len(trainer._built_in_metrics()) * n_sets)
        handles = [trainer.handle for trainer in trainers]
        values, n_rounds = (c_double * ends[-1])(), (c_int32 * count)()
        are_ready = all(lib.qw_trainer_is_ahead(handle, first_set) for handle in handles)
        step = lib.instant_step_folds if are_ready else lib.qw_trainer_step_folds
        call(step, pointers(handles), count, first_set, values, n_rounds)
    return ((n_rounds[i], values[ends[i] : ends[i + 1]]) for i in range(count))


def _custom_result(answer: Any) -> tuple[str, float, bool]:
    try:
        metric, value, maximize = answer
        number = value.item() if hasattr(value, "item") else value  # also an array of one
        return metric, float(number), bool(maximize)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(
            "A custom metric must return (name, value, higher_is_better) or a list of such "
            f"tuples, but it returned {answer!r}"
        ) from None

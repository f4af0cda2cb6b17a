"""Callbacks for ``train``, ``cv`` and the estimators' ``fit``.

A callback is any function of one ``CallbackEnv``. It runs after each round, or before it if its
``before_iteration`` attribute is true. Those with an ``order`` attribute run last, lowest first.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from ctypes import byref
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ._core import _log, _params
from ._core._native import WatchedMetric, lib
from ._results import EvalResult, describe
from .compat import _format_eval_result

__all__ = [
    "CallbackEnv",
    "EarlyStopException",
    "EvalResult",
    "_format_eval_result",
    "early_stopping",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
]

History = dict[str, dict[str, list[float]]]


class EarlyStopException(Exception):
    """A callback raises this to end training.

    Args:
        best_iteration: The round to keep, counted from 0.
        best_score: That round's results.
    """

    def __init__(self, best_iteration: int, best_score: list[Any]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration = best_iteration
        self.best_score = best_score


@dataclass
class CallbackEnv:
    """What a callback is told.

    Attributes:
        model: The ``Booster``, or in cross-validation the ``CVBooster``.
        params: The run's parameters.
        iteration: This round, counted from 0.
        begin_iteration: The run's first round.
        end_iteration: One more than its last round.
        evaluation_result_list: This round's results, or None before the round.
    """

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None


Callback = Callable[[CallbackEnv], None]


def _line(iteration: int, results: list[EvalResult], *, show_stdv: bool = True) -> str:
    return "\t".join([f"[{iteration + 1}]", *(describe(item, show_stdv) for item in results)])


class _LogEvaluationCallback:
    order = 10
    before_iteration = False

    def __init__(self, period: int, show_stdv: bool) -> None:
        self.period, self.show_stdv = period, show_stdv

    def __call__(self, env: CallbackEnv) -> None:
        if (
            self.period > 0
            and env.evaluation_result_list
            and (env.iteration + 1) % self.period == 0
        ):
            _log.info(_line(env.iteration, env.evaluation_result_list, show_stdv=self.show_stdv))


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _LogEvaluationCallback:
    """Make a callback that logs the validation results.

    Args:
        period: Log once in so many rounds; below 1 for never.
        show_stdv: In cross-validation, add the standard deviation over the folds.

    Returns:
        The callback, for the list `callbacks`.
    """
    return _LogEvaluationCallback(period, show_stdv)


class _RecordEvaluationCallback:
    order = 20
    before_iteration = False

    def __init__(self, eval_result: History) -> None:
        if not isinstance(eval_result, dict):
            raise TypeError("eval_result should be a dictionary")
        self.eval_result = eval_result

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for item in env.evaluation_result_list or ():
            history = self.eval_result.setdefault(item[0], OrderedDict())
            if len(item) == 5:
                history.setdefault(f"{item[1]}-mean", []).append(item[2])
                history.setdefault(f"{item[1]}-stdv", []).append(item[4] or 0.0)
            else:
                history.setdefault(item[1], []).append(item[2])


def record_evaluation(eval_result: History) -> _RecordEvaluationCallback:
    """Make a callback that keeps each round's validation results.

    Args:
        eval_result: A dictionary, which is emptied when training starts.
            ``eval_result[dataset][metric]`` then lists each round's value. In cross-validation the
            metrics' names end in ``-mean`` and ``-stdv``.

    Returns:
        The callback, for the list `callbacks`.
    """
    return _RecordEvaluationCallback(eval_result)


class _ResetParameterCallback:
    order = 10
    before_iteration = True

    def __init__(self, **kwargs: Any) -> None:
        self.kwargs = kwargs

    def _value(self, name: str, env: CallbackEnv) -> Any:
        schedule, done = self.kwargs[name], env.iteration - env.begin_iteration
        if callable(schedule):
            return schedule(done)
        if isinstance(schedule, str) or not hasattr(schedule, "__len__"):
            raise ValueError(
                f"Only list and callable values are supported as the schedule of {name!r}"
            )
        if len(schedule) != env.end_iteration - env.begin_iteration:
            raise ValueError(f"Length of list {name!r} has to be equal to 'num_boost_round'.")
        return schedule[done]

    def __call__(self, env: CallbackEnv) -> None:
        values = {name: self._value(name, env) for name in self.kwargs}
        changes = {name: value for name, value in values.items() if value != env.params.get(name)}
        if changes:
            env.model.reset_parameter(changes)
            env.params.update(changes)


def reset_parameter(**kwargs: Any) -> _ResetParameterCallback:
    """Make a callback that changes parameters before each round.

    Args:
        **kwargs: For each parameter, a list with a value for each round, or a function of the
            number of rounds that this run has done.

    Returns:
        The callback, for the list `callbacks`.
    """
    return _ResetParameterCallback(**kwargs)


def _beats(maximize: bool, min_delta: float, value: float, best: float) -> bool:
    metric = WatchedMetric(min_delta=min_delta, higher_is_better=maximize)
    for number, metric.value in enumerate((best, value), 1):
        lib.qw_watch_metrics(byref(metric), 1, number, 1, False)
    return bool(metric.best_round == 2)


def _is_dart(env: CallbackEnv) -> bool:
    folds = getattr(env.model, "boosters", ())  # whose parameters `fpreproc` may have changed
    every = [fold.params for fold in folds] or [env.params]
    return any(_params.resolved(params, "boosting") == "dart" for params in every)


class _EarlyStoppingCallback:
    order = 30
    before_iteration = False

    def __init__(
        self,
        stopping_rounds: int,
        first_metric_only: bool,
        verbose: bool,
        min_delta: float | list[float],
    ) -> None:
        if not isinstance(stopping_rounds, int | np.integer):
            raise TypeError(
                f"early_stopping_round should be an integer. Got '{type(stopping_rounds).__name__}'"
            )
        self.enabled = stopping_rounds > 0
        self.stopping_rounds, self.first_metric_only = stopping_rounds, first_metric_only
        self.verbose, self.min_delta = verbose, min_delta
        self.first_metric = ""
        # These four have an item for each of a round's results.
        self.best_score: list[float] = []
        self.best_iter: list[int] = []
        self.best_score_list: list[list[EvalResult]] = []
        self.cmp_op: list[Callable[[float, float], bool]] = []
        self._metrics: bytes | None = None  # the library's record of them; empty if none can stop
        self._earlier: list[EvalResult] = []

    def continue_from(self, results: list[EvalResult]) -> None:
        """Take the results of the model that the coming run continues, which it has to beat."""
        self._earlier = results

    def _deltas(self, metrics: list[str]) -> dict[str, float]:
        given = self.min_delta if isinstance(self.min_delta, list) else [self.min_delta]
        if any(delta < 0 for delta in given):
            raise ValueError("Early stopping min_delta must be non-negative.")
        if len(given) <= 1:
            return dict.fromkeys(metrics, given[0] if given else 0.0)
        if len(given) != len(metrics):
            raise ValueError("Must provide a single value for min_delta or as many as metrics.")
        return dict(zip(metrics, given, strict=True))

    def _start(self, env: CallbackEnv, results: list[EvalResult]) -> list[WatchedMetric]:
        if _is_dart(env):
            _log.warning("Early stopping is not available in dart mode")
            return []
        if not results:
            raise ValueError(
                "For early stopping, at least one dataset and eval metric is required "
                "for evaluation"
            )
        training = "train" if len(results[0]) == 5 else env.model._train_data_name
        if training in getattr(env.model, "name_valid_sets", ()):
            training = None
        deltas = self._deltas(list(dict.fromkeys(item[1] for item in results)))
        self.first_metric = results[0][1]
        self.best_score = [item[2] for item in results]
        self.best_iter = [env.iteration] * len(results)
        self.best_score_list = [results] * len(results)
        self.cmp_op = [partial(_beats, item[3], deltas[item[1]]) for item in results]
        metrics = [
            WatchedMetric(
                min_delta=deltas[item[1]],
                higher_is_better=bool(item[3]),
                can_stop=item[0] != training
                and (not self.first_metric_only or item[1] == self.first_metric),
            )
            for item in results
        ]
        if not any(metric.can_stop for metric in metrics):
            _log.warning("Only training set found, disabling early stopping.")
            return []
        if self.verbose:
            _log.info(
                f"Training until validation scores don't improve for {self.stopping_rounds} rounds"
            )
        return metrics

    def _judge(self, env: CallbackEnv, iteration: int, results: list[EvalResult]) -> None:
        metrics = (WatchedMetric * len(self.best_iter)).from_buffer_copy(self._metrics or b"")
        for metric, item in zip(metrics, results, strict=False):
            metric.value = item[2]
        round_number = iteration - env.begin_iteration + 2  # 1 is the model that is continued
        is_last = iteration == env.end_iteration - 1
        patience = min(int(self.stopping_rounds), 2**31 - 1)
        decisive = lib.qw_watch_metrics(metrics, len(metrics), round_number, patience, is_last)
        self._metrics = bytes(metrics)
        for position, metric in enumerate(metrics):
            if metric.best_round == round_number:
                self.best_score[position], self.best_iter[position] = metric.value, iteration
                self.best_score_list[position] = results
        if decisive < 0:
            return
        if iteration - self.best_iter[decisive] >= patience:
            raise self._stop(decisive, "Early stopping, best iteration is:")
        raise self._stop(decisive, "Did not meet early stopping. Best iteration is:")

    def _stop(self, position: int, heading: str) -> EarlyStopException:
        best = self.best_iter[position], self.best_score_list[position]
        if self.verbose:
            _log.info(f"{heading}\n{_line(*best)}")
            if self.first_metric_only:
                _log.info(f"Evaluated only: {self.first_metric}")
        return EarlyStopException(*best)

    def __call__(self, env: CallbackEnv) -> None:
        if not self.enabled:
            return
        results = env.evaluation_result_list or []
        if env.iteration == env.begin_iteration or self._metrics is None:
            earlier, self._earlier = self._earlier, []
            self._metrics = b"".join(map(bytes, self._start(env, results)))
            if self._metrics and [item[:2] for item in earlier] == [item[:2] for item in results]:
                self._judge(env, env.iteration - 1, earlier)
        if self._metrics:
            self._judge(env, env.iteration, results)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> _EarlyStoppingCallback:
    """Make a callback that stops training when a validation metric no longer improves.

    The best round is then the model's ``best_iteration``. The training data never stops a run, and
    NaN is never the best. A continued run has to beat the model that it starts from. Under DART it
    warns and does nothing.

    Args:
        stopping_rounds: How many rounds any one metric may go without improving.
        first_metric_only: Watch only the first metric.
        verbose: Log the start and the outcome.
        min_delta: How much counts as an improvement: one value, or one for each metric.

    Returns:
        The callback, for the list `callbacks`.
    """
    return _EarlyStoppingCallback(stopping_rounds, first_metric_only, verbose, min_delta)

"""What ``train`` and ``cv`` share: settling the parameters, and the loop over rounds."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ._booster import Booster
from ._core import _log, _params
from ._core._progress import Bar
from ._dataset import Dataset
from ._model import Model
from ._results import EvalResult, describe
from ._trainer import Metrics, Objective, step_folds
from .callback import (
    Callback,
    CallbackEnv,
    EarlyStopException,
    _EarlyStoppingCallback,
    early_stopping,
)


def base_model(init_model: Any) -> Model:
    """Return a private copy of the trees that training is to continue from."""
    if isinstance(init_model, Booster):
        return init_model._snapshot(init_model._range(0, None))
    if isinstance(init_model, str | os.PathLike):
        return Model.load(init_model)
    if hasattr(init_model, "model_to_string"):  # LightGBM's own
        return Model.from_text(init_model.model_to_string(num_iteration=-1))
    raise TypeError(f"init_model must be a Booster or a path, not {type(init_model).__name__}")


def _settle_rounds(params: _params.Params, num_boost_round: int) -> _params.Params:
    given = {key: params[key] for key in _params.spellings("num_iterations") if key in params}
    params = _params.settled(params, "num_iterations", num_boost_round)
    n_rounds = params["num_iterations"] = int(_params.number(params, "num_iterations"))
    if len(set(given.values()) - {None}) > 1:
        listed = ", ".join(f"{key}={value}" for key, value in given.items())
        _log.warning(
            f"Found conflicting values for num_iterations provided via 'params': {listed}. "
            f"Training will run up to {n_rounds} rounds."
        )
    if n_rounds <= 0:
        raise ValueError(f"Number of boosting rounds must be greater than 0. Got {n_rounds}.")
    return params


def settle(params: Mapping[str, Any], num_boost_round: int) -> _params.Params:
    """Return a run's own copy of its parameters, with its rounds and without any function."""
    objective = _params.get(params, "objective")
    settled = copy.deepcopy(_params.without(params, "objective"))
    settled["objective"] = "none" if callable(objective) else objective
    return _settle_rounds(settled, num_boost_round)


def check_training_set(train_set: Any, function: str) -> None:
    """Raise unless it is a Dataset."""
    if not isinstance(train_set, Dataset):
        raise TypeError(
            f"{function}() only accepts Dataset object, train_set has type "
            f"'{type(train_set).__name__}'."
        )


def _stopper(params: _params.Params) -> list[Callback]:
    patience = _params.number(params, "early_stopping_round")
    if patience is None:
        return []
    callback = early_stopping(
        patience,
        first_metric_only=_params.is_on(params, "first_metric_only"),
        verbose=int(_params.resolved(params, "verbosity")) > 0,
        min_delta=_params.number(params, "early_stopping_min_delta", 0.0),
    )
    return [callback] if callback.enabled else []


@dataclass
class Outcome:
    """How a run ended."""

    results: list[EvalResult]
    n_best: int | None = None  # the iterations up to the best, if a callback named one


class Run:
    """One Booster's way through the loop.

    An iteration in which no tree can split adds no round, so the two are counted apart.
    """

    def __init__(
        self, booster: Booster, objective: Objective | None, feval: Metrics, *, with_training: bool
    ) -> None:
        self._booster, self._objective = booster, objective
        self._feval = feval
        self._first_set = 0 if with_training else 1
        self._measured: list[float] | None = None
        self.n_rounds = [booster.current_iteration()]  # at the start, and after each iteration

    def advance(self) -> None:
        """Do an iteration."""
        booster = self._booster
        if self._objective is None:
            n_rounds, self._measured = booster._training().step(self._first_set)
        else:
            booster._training().update_with(self._objective)
            n_rounds = booster.current_iteration()
        self.n_rounds.append(n_rounds)

    @staticmethod
    def advance_together(runs: list[Run]) -> None:
        """Do an iteration of each fold of a cross-validation."""
        if runs[0]._objective is not None:
            for run in runs:
                run.advance()
            return
        steps = step_folds([run._booster._training() for run in runs], runs[0]._first_set)
        for run, (n_rounds, measured) in zip(runs, steps, strict=True):
            run.n_rounds.append(n_rounds)
            run._measured = measured

    def results(self) -> list[EvalResult]:
        """Return the metrics of the model as it is."""
        trainer, named = self._booster._training(), self._booster._named_sets(self._first_set)
        measured, self._measured = self._measured, None
        if measured is None:
            return trainer.evaluate(named, self._feval)
        return trainer.results(named, measured, self._feval)

    def keep(self, n_iterations: int) -> None:
        """Make the model as it was after so many iterations the Booster's best."""
        if n_iterations < 0:  # a round of the model that the run continues
            n_rounds = max(self.n_rounds[0] + n_iterations, 0)
        else:
            n_rounds = self.n_rounds[min(n_iterations, len(self.n_rounds) - 1)]
        self._booster._choose_best(n_rounds, self.n_rounds[0])

    def finish(self) -> None:
        """Complete the model, once its best round is known."""
        self._booster._training().fit_baseline(self._booster.best_iteration)


class Plan:
    """The parameters and callbacks of one run."""

    def __init__(
        self, params: Mapping[str, Any], num_boost_round: int, callbacks: Iterable[Callback] | None
    ) -> None:
        objective = _params.get(params, "objective")
        self.objective: Objective | None = objective if callable(objective) else None
        self.params = settle(params, num_boost_round)
        ordered = sorted(
            dict.fromkeys([*(callbacks or ()), *_stopper(self.params)]),
            key=lambda callback: getattr(callback, "order", -1),
        )
        self._before = [item for item in ordered if getattr(item, "before_iteration", False)]
        self._after = [item for item in ordered if not getattr(item, "before_iteration", False)]

    def show_start(self, evaluate: Callable[[], list[EvalResult]]) -> None:
        """Tell early stopping, if there is any, the results of the model that a run starts from."""
        stoppers = [item for item in self._after if isinstance(item, _EarlyStoppingCallback)]
        results = evaluate() if any(stopper.enabled for stopper in stoppers) else []
        for stopper in stoppers:
            stopper.continue_from(results)

    def run(
        self,
        model: Any,
        first: int,
        update: Callable[[], object],
        evaluate: Callable[[], list[EvalResult]],
    ) -> Outcome:
        """Do the iterations, numbered from `first`. `model` is what callbacks are shown."""
        params, results = self.params, []
        end = first + params["num_iterations"]
        with Bar(quiet=_params.is_quiet(params)) as bar:
            for iteration in range(first, end):
                for callback in self._before:
                    callback(CallbackEnv(model, params, iteration, first, end, None))
                update()
                results = evaluate()
                try:
                    for callback in self._after:
                        callback(CallbackEnv(model, params, iteration, first, end, results))
                except EarlyStopException as stop:
                    return Outcome(stop.best_score, stop.best_iteration + 1 - first)
                if bar.is_due():
                    note = describe(results[-1], show_stdv=False) if results else ""
                    bar.show("training", iteration + 1 - first, end - first, note)
        return Outcome(results)

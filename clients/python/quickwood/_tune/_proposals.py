"""Optuna, which proposes the trials. No other file names it."""

from __future__ import annotations

import math
import warnings
from typing import Any

from .._core import _params
from .._core._errors import LightGBMError
from ._space import Range, Space


def load_optuna() -> Any:
    """Return the package, or raise an error that says how to get it."""
    try:
        import optuna  # optional
    except ImportError as error:
        raise LightGBMError('tune needs Optuna: pip install "quickwood[tune]"') from error
    return optuna


def _distribution(optuna: Any, values: Range) -> Any:
    kinds = optuna.distributions
    kind = kinds.IntDistribution if isinstance(values.low, int) else kinds.FloatDistribution
    return kind(values.low, values.high, log=values.is_logarithmic)


class Proposals:
    """A study in memory, whose trials are numbered from 0 as they are asked for."""

    def __init__(self, space: Space, seed: int, n_drawn_first: int, *, maximize: bool) -> None:
        optuna = self._optuna = load_optuna()
        self._distributions = {
            name: _distribution(optuna, values) for name, values in space.ranges.items()
        }
        for name, choices in space.choices.items():
            self._distributions[name] = optuna.distributions.CategoricalDistribution(choices)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
                # The constant liar keeps the trials of one batch apart.
                sampler = optuna.samplers.TPESampler(
                    n_startup_trials=n_drawn_first, multivariate=True, constant_liar=True, seed=seed
                )
            direction = "maximize" if maximize else "minimize"
            self._study = optuna.create_study(sampler=sampler, direction=direction)
        finally:
            optuna.logging.set_verbosity(verbosity)
        for settings in space.first_trials():
            self._study.enqueue_trial(settings)
        self._asked: list[Any] = []

    def ask(self) -> _params.Params:
        """Return the settings of the next trial."""
        self._asked.append(self._study.ask(self._distributions))
        return dict(self._asked[-1].params)

    def tell(self, number: int, score: float) -> None:
        """Take a trial's score, which is NaN if it has none."""
        if not math.isnan(score):
            self._study.tell(self._asked[number], score)
        else:
            self._study.tell(self._asked[number], state=self._optuna.trial.TrialState.FAIL)

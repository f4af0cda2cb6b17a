"""The search itself: batches of trials, their folds, the clock, and the final model."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

import numpy as np

from .. import _folds
from .._booster import Booster
from .._core import _params
from .._core._calls import stopping_on
from .._core._errors import CancelledError, LightGBMError
from .._core._native import lib
from .._core._progress import Bar
from .._dataset import Dataset
from .._dataset_locks import locked
from .._loop import check_training_set, settle
from .._many import cv_many
from .._train import train
from ._proposals import Proposals, load_optuna
from ._space import Space, Table

_BATCH = 8  # the same on every device, since each batch is proposed from the scores before it
_QUIET = {"verbosity": -1}
_MAX_STRETCH = 1.5  # of the folds' best round, for a model that has all the rows


class _Deadline:
    """What the library asks whether to stop. Each time it asks, the bar is brought up to date."""

    def __init__(self, seconds: float | None) -> None:
        self.end_s = math.inf if seconds is None else monotonic() + seconds
        self.is_binding = False
        self.tick: Callable[[], None] = lambda: None

    def is_set(self) -> bool:
        self.tick()
        return self.is_binding and monotonic() >= self.end_s


def _total(train_set: Dataset, count: int) -> int:
    cluster = train_set._cluster
    return count if cluster is None else int(np.sum(cluster.gather(count)))


def _build(fixed: _params.Params, train_set: Dataset) -> int:
    """Bin the data for the least leaf size that may be tried. Return the least that it serves."""
    with locked(train_set):
        is_open = train_set._handle is None or train_set._can_rebuild()
        lowest = {"min_data_in_leaf": 2 if is_open else 2**31 - 1}
        train_set._build_for(settle(_params.merged(lowest, fixed), 1), None)
        return int(lib.qw_dataset_leaf_sizes(train_set._built()).least)


def _can_encode(params: _params.Params, train_set: Dataset) -> bool:
    """Ask the library, since the objective, forced splits or costs may rule it out."""
    try:
        Booster(_params.merged({"category_encoders": "target,count"}, params), train_set)
    except LightGBMError:
        return False
    return True


def _survey(fixed: _params.Params, train_set: Dataset) -> tuple[Table, str, bool]:
    """Return what the data is like, the metric that decides, and whether it should be high."""
    least = _build(fixed, train_set)
    is_forest = _params.resolved(fixed, "boosting") == "rf"
    needed = {"min_data_in_leaf": max(least, 2), "feature_fraction": 0.5 if is_forest else None}
    params = settle(_params.merged(_params.merged(needed, fixed), _QUIET), 1)
    metrics = Booster(params, train_set)._training()._built_in_metrics()
    if not metrics:
        raise ValueError("tune needs a metric to compare trials by: give one in params")
    has_categories = bool(train_set._categorical())
    table = Table(
        n_rows=_total(train_set, train_set.num_data()),
        n_columns=train_set.num_feature(),
        has_categories=has_categories,
        can_encode=has_categories and _can_encode(params, train_set),
        least_leaf_size=least,
    )
    return table, *metrics[0]


class _Search:
    """The trials so far, and what the next need."""

    def __init__(self, params: _params.Params, train_set: Dataset, scheme: _folds.Scheme) -> None:
        self._params, self._train_set = params, train_set
        table, self.metric, self._maximize = _survey(params, train_set)
        self._space = Space(params, table)
        self._proposals = Proposals(self._space, scheme.seed, _BATCH, maximize=self._maximize)
        drawn = scheme.split(train_set, settle(params, 1))
        self._folds = [tuple(map(_folds.ascending, fold)) for fold in drawn]
        _folds.check_some(self._folds)
        n_trained = _total(train_set, sum(len(training) for training, _ in self._folds))
        self._stretch = min(table.n_rows * len(self._folds) / max(n_trained, 1), _MAX_STRETCH)
        self.trials: list[dict[str, Any]] = []
        self._settings: list[_params.Params] = []

    def _try(self, batch: list[_params.Params]) -> None:
        params_list = [
            _params.merged(self._params, settings | self._space.stopping(settings) | _QUIET)
            for settings in batch
        ]
        results = cv_many(params_list, self._train_set, folds=self._folds)
        for settings, result in zip(batch, results, strict=True):
            means, deviations = (result[f"valid {self.metric}-{x}"] for x in ("mean", "stdv"))
            row = {"number": len(self.trials), "score": means[-1], "stdv": deviations[-1]}
            self._proposals.tell(len(self.trials), means[-1])
            self.trials.append(row | settings | {"num_iterations": len(means)})
            self._settings.append(settings)

    def _n_that_fit(self, deadline: _Deadline, start_s: float) -> int:
        """Return how many trials to start together: those that the clock cuts short are lost."""
        if deadline.end_s == math.inf:
            return _BATCH
        if not self.trials:
            return 1
        each_s = max(monotonic() - start_s, 1e-9) / len(self.trials)
        return max(int((deadline.end_s - monotonic()) / each_s / 2), 1)

    def run(self, n_trials: int, deadline: _Deadline) -> None:
        """Add trials until there are so many, or the time is up. The first one always ends."""
        start_s, waiting = monotonic(), list[_params.Params]()
        while len(self.trials) < n_trials and not deadline.is_set():
            if not waiting:
                count = min(_BATCH, n_trials - len(self.trials))
                waiting = [self._space.completed(self._proposals.ask()) for _ in range(count)]
            count = self._n_that_fit(deadline, start_s)
            try:
                with stopping_on(deadline):
                    self._try(waiting[:count])
            except CancelledError:
                if not deadline.is_set():
                    raise
            waiting, deadline.is_binding = waiting[count:], True

    def best(self) -> dict[str, Any] | None:
        """Return the best trial so far, if any has a score."""
        scored = (trial for trial in self.trials if not math.isnan(trial["score"]))
        return (max if self._maximize else min)(scored, key=lambda t: t["score"], default=None)

    def params_of(self, trial: dict[str, Any]) -> _params.Params:
        """Return the parameters that train a trial's model on all the rows."""
        n_rounds = trial["num_iterations"]
        if self._space.stops_early:
            most = _params.number(self._params, "num_iterations", math.inf)
            n_rounds = min(round(n_rounds * self._stretch), most)
        settings = self._settings[trial["number"]] | {"num_iterations": n_rounds}
        return _params.merged(_params.without(self._params, "early_stopping_round"), settings)


def _check_limits(n_trials: Any, timeout: Any, train_set: Dataset, params: _params.Params) -> None:
    if not isinstance(n_trials, numbers.Integral) or int(n_trials) < 1:
        raise ValueError(f"n_trials must be a whole number of at least 1, but is {n_trials!r}")
    if timeout is not None and not (isinstance(timeout, numbers.Real) and float(timeout) > 0):
        raise ValueError(f"timeout must be a number of seconds above 0, but is {timeout!r}")
    if timeout is not None and (
        train_set._cluster or _params.number(params, "num_machines", 1) > 1
    ):
        raise ValueError("timeout cannot be used on several machines, whose clocks would disagree")


def tune(
    params: Mapping[str, Any],
    train_set: Dataset,
    n_trials: int = 32,
    *,
    folds: Any = None,
    nfold: int = 4,
    groups: Any = None,
    timeout: float | None = None,
    seed: int | None = None,
) -> Booster:
    """Search for the best settings by cross-validation, and train on all the rows with them.

    It searches the learning rate, the rounds, the trees' size, the regularisers, sampling and the
    encoding of categories. Optuna proposes the trials, and eight of them train at a time. The
    result is the same on any device. It needs ``pip install "quickwood[tune]"``.

    Args:
        params: As for ``train``. Whatever they give is left alone. The first metric decides.
        train_set: The data.
        n_trials: How many settings to try.
        folds: As for ``cv``: pairs of row numbers, or a scikit-learn splitter.
        nfold: Without `folds`, how many to draw. They have like labels, and keep queries whole.
        groups: A value for each row, such as a customer's id. Rows with the same value stay in one
            fold; a splitter is given them as its ``groups``.
        timeout: Seconds after which the search ends, once it has a trial. The final training comes
            on top.
        seed: Seeds the folds and the proposals. By default it is that of `params`, or 0.

    Returns:
        The model. Its ``best_params`` train it again, and ``trials`` has a dictionary for each
        trial. ``best_score["cv"]`` is the best of many scores, so it flatters the model.
    """
    deadline = _Deadline(timeout if isinstance(timeout, numbers.Real) else None)
    check_training_set(train_set, "tune")
    params = dict(params)
    _check_limits(n_trials, timeout, train_set, params)
    load_optuna()
    seed = int(_params.number(params, "seed", 0) if seed is None else seed) % 2**32
    dealt = _folds.Dealer(nfold, seed) if folds is None else folds
    with Bar(quiet=_params.is_quiet(params)) as bar:
        search = _Search(params, train_set, _folds.Scheme(dealt, nfold, False, True, seed, groups))

        def show() -> None:
            if bar.is_due():
                best = search.best()
                note = f"best {search.metric}: {best['score']:g}" if best else ""
                bar.show("tuning", len(search.trials), n_trials, note)

        deadline.tick = show
        search.run(n_trials, deadline)
    best = search.best()
    if best is None:
        raise LightGBMError(f"No trial has a score: {search.metric} is NaN in some fold")
    best_params = search.params_of(best)
    booster = train(best_params, train_set)
    booster.best_params, booster.trials = best_params, search.trials
    booster.best_score = {"cv": {search.metric: best["score"]}}
    return booster

"""``train_many`` and ``cv_many``: the trials of a search, trained together by the library."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _folds
from ._booster import Booster, explain_outdated, share_bins
from ._core import _cluster, _native, _params
from ._core._calls import call
from ._core._errors import LightGBMError
from ._core._native import lib
from ._core._progress import hush
from ._cv import CVBooster, cv, record
from ._dataset import Dataset
from ._dataset_locks import locked
from ._loop import check_training_set, settle
from ._model import Model
from ._results import EvalResult, by_name
from ._train import named_sets, train

_MAX_BINNINGS = 4  # held at once, where trials need the data binned in different ways

Fold = list[Dataset]  # the training set, and then the validation sets


@contextlib.contextmanager
def _naming(number: int) -> Iterator[None]:
    try:
        yield
    except (LightGBMError, TypeError, ValueError) as error:
        if type(error) not in (LightGBMError, TypeError, ValueError):
            raise
        raise type(error)(f"Trial {number}: {error}") from error


@dataclass
class _Trial:
    """A trial whose Datasets are built. It holds their rows, which a later trial may bin anew."""

    number: int
    params: _params.Params
    rows: list[_native.DatasetHandle]
    n_folds: int
    is_outdated: bool

    @classmethod
    def of(cls, number: int, asked: _params.Params, folds: list[Fold]) -> _Trial:
        """Build the Datasets as a run with these parameters would."""
        rows, is_outdated = [], False
        for training, *others in folds:
            training._build_for(asked, None)
            params = training._training_params(asked)
            rows.append(training._built())
            for dataset in others:
                dataset._validate(training)
                share_bins(training, dataset, params)
                rows.append(dataset._built())
                is_outdated |= dataset._is_outdated()
        return cls(number, params, rows, len(folds), is_outdated)


@dataclass
class _Search:
    """What the trials of one call have in common."""

    function: Any
    train_set: Dataset
    names: list[str]  # of the sets, from the training set on
    measures_training: bool
    keeps_models: bool
    folds_for: Callable[[_params.Params], list[Fold]]
    conclude: Callable[[list[Booster], int, list[list[EvalResult]]], Any]
    run_alone: Callable[[Mapping[str, Any]], Any]
    overrides: _params.Params = field(default_factory=dict)

    def run(self, params_list: Any, num_boost_round: int, others: Iterable[Dataset]) -> list[Any]:
        """Return the result of each trial."""
        if isinstance(params_list, Mapping | str) or not isinstance(params_list, Iterable):
            raise TypeError(
                f"params_list must be a list of dictionaries, not {type(params_list).__name__}"
            )
        datasets = self.train_set, *others
        results: dict[int, Any] = {}
        waiting: list[_Trial] = []
        binnings: set[bytes | None] = set()
        for number, given in enumerate(params_list):
            with _naming(number), _cluster.telling(self.train_set._cluster):
                if not isinstance(given, Mapping):
                    raise TypeError(f"Parameters must be a dictionary, not {type(given).__name__}")
                params = _params.merged(given, self.overrides)
                if callable(_params.get(params, "objective")):  # it needs Python in every round
                    results[number] = self.run_alone(params)
                    continue
                asked = settle(params, num_boost_round)
                with locked(*datasets):
                    waiting.append(_Trial.of(number, asked, self.folds_for(asked)))
                    binnings.add(self.train_set._bins)
            if len(binnings) == _MAX_BINNINGS:
                results |= self._train(waiting)
                waiting, binnings = [], set()
        results |= self._train(waiting)
        return [results[number] for number in range(len(results))]

    def _describe(self, trial: _Trial) -> _native.Trial:
        with _naming(trial.number):
            text = _params.to_text(trial.params)
        return _native.Trial(
            text,
            _native.pointers(trial.rows),
            len(self.names),
            trial.n_folds,
            trial.number,
            self.measures_training,
            not self.keeps_models,
        )

    def _train(self, trials: list[_Trial]) -> dict[int, Any]:
        count, results = len(trials), (_native.TrialResult * len(trials))()
        try:
            with _cluster.telling(self.train_set._cluster):
                described = (_native.Trial * count)(*map(self._describe, trials))
                with hush(all(_params.is_quiet(trial.params) for trial in trials)):
                    call(self.function, described, count, results)
            return {t.number: self._read(t, r) for t, r in zip(trials, results, strict=True)}
        except LightGBMError as error:
            if any(t.is_outdated and str(error).startswith(f"Trial {t.number}:") for t in trials):
                raise explain_outdated(error) from None
            raise
        finally:
            lib.qw_trial_results_free(results, count)

    def _read(self, trial: _Trial, result: _native.TrialResult) -> Any:
        metrics = [
            (m.name.decode(), m.higher_is_better) for m in result.metrics[: result.n_metrics]
        ]
        names = self.names[not self.measures_training :]
        labels = [(name, *metric) for name in names for metric in metrics]
        values = iter(result.values[: result.n_reports * len(labels)])
        reports = [
            [
                EvalResult(name, metric, value.mean, maximize, value.deviation)
                for (name, metric, maximize), value in zip(labels, values, strict=False)
            ]
            for _ in range(result.n_reports)
        ]
        boosters = [self._booster(trial, own) for own in result.models[: result.n_models]]
        return self.conclude(boosters, result.best_iteration, reports)

    def _booster(self, trial: _Trial, own: _native.TrialModel) -> Booster:
        address, own.model = own.model, None
        model = Model(_native.ModelHandle(address))
        booster = Booster._finished(model, dict(trial.params), own.device.decode())
        booster._train_data_name, *booster.name_valid_sets = self.names
        booster.best_iteration = own.best_round
        return booster


def train_many(
    params_list: Iterable[Mapping[str, Any]],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Iterable[Dataset] | Dataset | None = None,
    valid_names: Iterable[str] | str | None = None,
) -> list[Booster]:
    """Train a model for each set of parameters, several at a time, on one binned Dataset.

    Trials may differ in any parameter. Those that ask for other bins need a Dataset with
    ``free_raw_data=False``; list those with the same bins next to each other. A trial whose
    objective is a Python function runs by itself. An error ends the whole call, and names its
    trial, counted from 0.

    Args:
        params_list: Each trial's parameters, as for ``train``. ``early_stopping_round`` among them
            stops that trial alone.
        train_set: The data.
        num_boost_round: How many rounds a trial trains, unless its parameters say.
        valid_sets: Datasets to evaluate after each round. `train_set` may be among them.
        valid_names: Their names in results.

    Returns:
        The models that ``train`` would return, in the order of `params_list`.
    """
    check_training_set(train_set, "train_many")
    named = named_sets(valid_sets, valid_names, train_set)
    own_names = [name for dataset, name in named if dataset is train_set]
    others = {name: dataset for dataset, name in named if dataset is not train_set}

    def conclude(boosters: list[Booster], _: int, reports: list[list[EvalResult]]) -> Booster:
        boosters[0].best_score = by_name(reports[0])
        return boosters[0]

    def run_alone(params: Mapping[str, Any]) -> Booster:
        datasets, names = [item[0] for item in named], [item[1] for item in named]
        return train(params, train_set, num_boost_round, datasets, names)

    search = _Search(
        lib.qw_train_many,
        train_set,
        names=[own_names[-1] if own_names else "training", *others],
        measures_training=bool(own_names),
        keeps_models=True,
        folds_for=lambda _: [[train_set, *others.values()]],
        conclude=conclude,
        run_alone=run_alone,
    )
    return search.run(params_list, num_boost_round, others.values())


def cv_many(
    params_list: Iterable[Mapping[str, Any]],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | list[str] | None = None,
    *,
    seed: int = 0,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> list[dict[str, Any]]:
    """Cross-validate each set of parameters, several at a time, on the same folds.

    Trials may differ in any parameter. Those that ask for other bins need a Dataset with
    ``free_raw_data=False``; list those with the same bins next to each other. A trial whose
    objective is a Python function runs by itself. An error ends the whole call, and names its
    trial, counted from 0.

    Args:
        params_list: Each trial's parameters, as for ``cv``. ``early_stopping_round`` among them
            stops that trial alone.
        train_set: The data.
        num_boost_round: How many rounds a trial trains, unless its parameters say.
        folds: Pairs of training and validation row numbers, or a scikit-learn splitter, which is
            given the queries as groups. It replaces `nfold`, `stratified` and `shuffle`. The folds
            are drawn once.
        nfold: The number of folds. If the data has queries, they are kept whole.
        stratified: Give each fold the same share of each label, or of censored rows. Of several
            labels, a row's rarest counts. It needs scikit-learn. Pass False for regression.
        shuffle: Shuffle the rows first.
        metrics: Metrics to use in place of those in `params`.
        seed: The seed for shuffling.
        eval_train_metric: Evaluate on each fold's training rows too.
        return_cvbooster: Add each trial's models to its result, under ``"cvbooster"``. They have
            stopped training.

    Returns:
        The results that ``cv`` would return, in the order of `params_list`.
    """
    check_training_set(train_set, "cv_many")
    scheme = _folds.Scheme(folds, nfold, stratified, shuffle, seed)
    shared: list[Fold] = []

    def folds_for(params: _params.Params) -> list[Fold]:
        train_set._build_for(params, None)
        if not shared:
            for rows in scheme.split(train_set, params):
                training, validation = map(_folds.ascending, rows)
                shared.append([train_set.subset(training), train_set.subset(validation)])
            _folds.check_some(shared)
        return shared

    def conclude(boosters: list[Booster], best: int, reports: list[list[EvalResult]]) -> Any:
        history: dict[str, Any] = {}
        for results in reports:
            record(history, results)
        if return_cvbooster:
            models = history["cvbooster"] = CVBooster()
            models.boosters, models.best_iteration = boosters, best or -1
            for booster in boosters if not best else ():
                booster.best_iteration = -1
        return history

    def run_alone(params: Mapping[str, Any]) -> dict[str, Any]:
        with locked(train_set):
            drawn = folds_for(settle(params, num_boost_round))
        rows = [(training._used_indices, held._used_indices) for training, held in drawn]
        result = cv(
            params,
            train_set,
            num_boost_round,
            rows,
            eval_train_metric=eval_train_metric,
            return_cvbooster=return_cvbooster,
        )
        if return_cvbooster:
            result["cvbooster"].free_dataset()
        return result

    search = _Search(
        lib.qw_cv_many,
        train_set,
        names=["train", "valid"],
        measures_training=eval_train_metric,
        keeps_models=return_cvbooster,
        folds_for=folds_for,
        conclude=conclude,
        run_alone=run_alone,
        overrides={"metric": metrics} if metrics is not None else {},
    )
    return search.run(params_list, num_boost_round, ())

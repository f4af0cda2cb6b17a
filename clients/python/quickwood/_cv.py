"""``cv``: the same training on several folds of one Dataset, in step."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_double
from pathlib import Path
from typing import Any

import numpy as np

from . import _folds, _stored
from ._booster import Booster
from ._core import _cluster, _params
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._core._native import lib
from ._dataset import Dataset
from ._dataset_locks import locked
from ._loop import Plan, Run, base_model, check_training_set
from ._results import EvalResult
from ._trainer import Metrics
from .callback import Callback

Preprocessor = Callable[[Dataset, Dataset, dict[str, Any]], tuple[Dataset, Dataset, dict[str, Any]]]


class CVBooster:
    """The models of all folds. Any other ``Booster`` method runs on each and returns a list.

    Args:
        model_file: A file that ``save_model`` wrote.

    Attributes:
        boosters: The folds' models.
        best_iteration: The round, from 1, that early stopping chose, or -1.
    """

    def __init__(self, model_file: str | os.PathLike[str] | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(Path(model_file).read_text(encoding="utf-8"))

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not callable(getattr(Booster, name, None)):
            raise AttributeError(f"Neither CVBooster nor Booster has a method {name!r}")

        def on_each(*args: Any, **kwargs: Any) -> list[Any]:
            return [getattr(booster, name)(*args, **kwargs) for booster in self.boosters]

        return on_each

    def __getstate__(self) -> dict[str, Any]:
        return _stored.numbered(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_stored.checked(state, self))

    def model_from_string(self, model_str: str) -> CVBooster:
        """Replace the models with those in a text from ``model_to_string``.

        Args:
            model_str: The text. One from a later format is refused.

        Returns:
            This object.
        """
        try:
            saved = _stored.checked(json.loads(model_str), self, "version")
            texts, best_iteration = list(saved["boosters"]), int(saved["best_iteration"])
        except (KeyError, TypeError, ValueError) as error:
            raise LightGBMError(f"The text is not a saved CVBooster: {error!r}") from None
        self.boosters = [Booster(model_str=text) for text in texts]
        self.best_iteration = best_iteration
        return self

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Write all the models as text.

        Args:
            num_iteration: How many rounds to save; below 1 for all. None stops at the best round.
            start_iteration: The first round to save.
            importance_type: Whether importances are listed by ``"split"`` or by ``"gain"``.

        Returns:
            JSON that holds each fold's model and ``best_iteration``.
        """
        arguments = num_iteration, start_iteration, importance_type
        texts = [booster.model_to_string(*arguments) for booster in self.boosters]
        saved = {"boosters": texts, "best_iteration": self.best_iteration}
        return json.dumps(_stored.numbered(saved, "version"))

    def save_model(
        self,
        filename: str | os.PathLike[str],
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> CVBooster:
        """Write all the models to one JSON file, which ``CVBooster(filename)`` reads back.

        Args:
            filename: The file, which is replaced whole or not at all.
            num_iteration: How many rounds to save; below 1 for all. None stops at the best round.
            start_iteration: The first round to save.
            importance_type: Whether the file lists importances by ``"split"`` or by ``"gain"``.

        Returns:
            This object.
        """
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        draft = Path(f"{os.fspath(filename)}.{os.urandom(4).hex()}.tmp")
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(filename)
        finally:
            draft.unlink(missing_ok=True)
        return self


def _summarise(by_fold: list[list[EvalResult]]) -> list[EvalResult]:
    alike: dict[tuple[str, str, bool], list[float]] = {}
    for results in by_fold:
        for item in results:
            alike.setdefault((item[0], item[1], item[3]), []).append(item[2])
    summary = []
    for (dataset_name, metric, maximize), values in alike.items():
        own = lib.qw_summarise_folds((c_double * len(values))(*values), len(values))
        summary.append(EvalResult(dataset_name, metric, own.mean, maximize, own.deviation))
    return summary


def record(history: dict[str, list[float]], results: list[EvalResult]) -> None:
    """Add a round's means and deviations to what ``cv`` returns."""
    for item in results:
        history.setdefault(f"{item[0]} {item[1]}-mean", []).append(item[2])
        history.setdefault(f"{item[0]} {item[1]}-stdv", []).append(item[4] or 0.0)


def _boosters(
    train_set: Dataset,
    scheme: _folds.Scheme,
    params: _params.Params,
    init_model: Any,
    fpreproc: Preprocessor | None,
) -> tuple[list[Booster], list[Dataset]]:
    """Return each fold's Booster, and its validation rows before `fpreproc` had them."""
    base, boosters, held = None if init_model is None else base_model(init_model), [], []
    try:
        train_set._build_for(params, base)
        for rows in scheme.split(train_set, params):
            # `fpreproc` may set fields in the order of the caller's own folds.
            in_order = fpreproc is not None and scheme.lists_rows()
            training, validation = rows if in_order else map(_folds.ascending, rows)
            fold = train_set.subset(training), train_set.subset(validation), dict(params)
            held.append(fold[1])
            if fpreproc is not None:
                fold = fpreproc(fold[0].construct(), fold[1].construct(), fold[2])
            booster = Booster._continuing(fold[2], fold[0], base)
            boosters.append(booster.set_train_data_name("train").add_valid(fold[1], "valid"))
    finally:
        train_set._forget_base()
    _folds.check_some(boosters)
    return boosters, held


def _check_rows_kept(boosters: list[Booster], held: list[Dataset]) -> None:
    for booster, rows in zip(boosters, held, strict=True):
        if booster.valid_sets[0].num_data() != len(rows.used_indices or ()):
            raise ValueError("return_predictions needs fpreproc to keep the validation rows")


def _out_of_fold(boosters: list[Booster], held: list[Dataset], n_rows: int) -> HostArray:
    """Return each row's mean prediction by the folds that held it out, or NaN if none did."""
    width = boosters[0].num_model_per_iteration()
    sums, counts = np.zeros((n_rows, width)), np.zeros((n_rows, 1))
    for booster, subset in zip(boosters, held, strict=True):
        rows: Any = subset._used_indices
        np.add.at(sums, rows, booster._training().predictions(1, booster.best_iteration))
        np.add.at(counts, rows, 1)
    means = sums / np.where(counts > 0, counts, np.nan)
    return means[:, 0] if width == 1 else means


def _run_folds(plan: Plan, models: CVBooster, runs: list[Run]) -> dict[str, list[float]]:
    history: dict[str, list[float]] = {}

    def summary() -> list[EvalResult]:
        return _summarise([run.results() for run in runs])

    def evaluate() -> list[EvalResult]:
        record(history, results := summary())
        return results

    plan.show_start(summary if runs[0].n_rounds[0] else list)
    outcome = plan.run(models, 0, lambda: Run.advance_together(runs), evaluate)
    best = outcome.n_best
    if best is None or (best <= 0 and not runs[0].n_rounds[0]):
        return history
    models.best_iteration = best
    for run in runs:
        run.keep(best)
    if best > 0:
        return {key: values[:best] for key, values in history.items()}
    history.clear()  # nothing beat the model that was continued, so its results stand alone
    record(history, outcome.results)
    return history


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | list[str] | None = None,
    feval: Metrics = None,
    init_model: str | os.PathLike[str] | Booster | None = None,
    fpreproc: Preprocessor | None = None,
    seed: int = 0,
    callbacks: Iterable[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
    *,
    return_predictions: bool = False,
) -> dict[str, Any]:
    """Cross-validate. The data is binned once, and all folds advance a round at a time.

    Args:
        params: Parameters, as for ``train``.
        train_set: The data.
        num_boost_round: How many rounds to train, unless `params` say.
        folds: Pairs of training and validation row numbers, or a scikit-learn splitter, which is
            given the queries as groups. It replaces `nfold`, `stratified` and `shuffle`.
        nfold: The number of folds. If the data has queries, they are kept whole.
        stratified: Give each fold the same share of each label, or of censored rows. Of several
            labels, a row's rarest counts. It needs scikit-learn. Pass False for regression.
        shuffle: Shuffle the rows first.
        metrics: Metrics to use in place of those in `params`.
        feval: A custom metric or a list of them, each ``feval(predictions, dataset)`` returning
            ``(name, value, higher_is_better)`` or a list of such tuples.
        init_model: A model, or its file, to add the rounds to, after its best. It is not changed,
            and its objective holds unless `params` give another.
        fpreproc: A function of each fold's ``(train_set, valid_set, params)`` that returns the
            three to use.
        seed: The seed for shuffling.
        callbacks: Functions to call each round. They see means and standard deviations over the
            folds.
        eval_train_metric: Evaluate on each fold's training rows too.
        return_cvbooster: Add the models to the result, as a ``CVBooster`` under ``"cvbooster"``.
        return_predictions: Add the out-of-fold predictions at the best round, in the order of the
            rows, under ``"predictions"``. A row that no fold held out has NaN, and one that several
            did has their mean. They include the Dataset's `init_score`, as the metrics do.

    Returns:
        Lists with a value for each round up to the best, under keys such as ``"valid auc-mean"``
        and ``"valid auc-stdv"``. If no round beats `init_model`, they hold its results alone.
    """
    check_training_set(train_set, "cv")
    if metrics is not None:
        params = _params.merged(params, {"metric": metrics})
    plan = Plan(params, num_boost_round, callbacks)
    scheme = _folds.Scheme(folds, nfold, stratified, shuffle, seed)
    models = CVBooster()
    with locked(train_set):
        models.boosters, held = _boosters(train_set, scheme, plan.params, init_model, fpreproc)
    runs = [Run(b, plan.objective, feval, with_training=eval_train_metric) for b in models.boosters]
    try:
        with _cluster.telling(train_set._cluster):
            if return_predictions:
                _check_rows_kept(models.boosters, held)
            result: dict[str, Any] = dict(_run_folds(plan, models, runs))
            if return_predictions:
                result["predictions"] = _out_of_fold(models.boosters, held, train_set.num_data())
            for run in runs if return_cvbooster else ():
                run.finish()
    finally:
        if not return_cvbooster:
            models.free_dataset()
    return {**result, "cvbooster": models} if return_cvbooster else result

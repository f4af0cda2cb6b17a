"""``cv``: the same training on several folds of one Dataset, in step."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _folds
from ._booster import Booster
from ._core import _cluster, _params
from ._core._errors import LightGBMError
from ._dataset import Dataset
from ._loop import Plan, base_model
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
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def model_from_string(self, model_str: str) -> CVBooster:
        """Replace the models with those in a text from ``model_to_string``. Return this object."""
        try:
            saved = json.loads(model_str)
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
        """Return all the models as JSON. The arguments are ``Booster.save_model``'s."""
        arguments = num_iteration, start_iteration, importance_type
        texts = [booster.model_to_string(*arguments) for booster in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def save_model(
        self,
        filename: str | os.PathLike[str],
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> CVBooster:
        """Write ``model_to_string`` to a file, whole or not at all. Return this object."""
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
        for dataset_name, metric, value, maximize, *_ in results:
            alike.setdefault((dataset_name, metric, maximize), []).append(value)
    return [
        EvalResult(dataset_name, metric, float(np.mean(values)), maximize, float(np.std(values)))
        for (dataset_name, metric, maximize), values in alike.items()
    ]


def _boosters(
    train_set: Dataset,
    choose_folds: Callable[[], Iterable[_folds.Fold]],
    params: _params.Params,
    init_model: Any,
    fpreproc: Preprocessor | None,
) -> list[Booster]:
    base, boosters = base_model(init_model), []
    try:
        train_set._build_for(params, base)
        for train_rows, valid_rows in choose_folds():
            fold = train_set.subset(train_rows), train_set.subset(valid_rows), dict(params)
            if fpreproc is not None:
                fold = fpreproc(fold[0].construct(), fold[1].construct(), fold[2])
            booster = Booster._continuing(fold[2], fold[0], base)
            boosters.append(booster.set_train_data_name("train").add_valid(fold[1], "valid"))
    finally:
        train_set._forget_base()
    if not boosters:
        raise ValueError("folds is empty. A generator can be used only once")
    return boosters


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
) -> dict[str, Any]:
    """Cross-validate. The data is binned once, and all folds advance a round at a time.

    Args:
        params: As for ``train``.
        train_set: The data.
        num_boost_round: As for ``train``.
        folds: Pairs of training and validation row numbers, or a scikit-learn splitter, which is
            given the queries as groups. It replaces the next three arguments.
        nfold: The number of folds. With a ranking objective, queries are kept whole.
        stratified: Give each fold the same share of each label. Needs scikit-learn.
        shuffle: Shuffle the rows first.
        metrics: Metrics to use in place of those in `params`.
        feval: As for ``train``.
        init_model: As for ``train``.
        fpreproc: A function of each fold's ``(train_set, valid_set, params)`` that returns the
            three to use.
        seed: The seed for shuffling.
        callbacks: As for ``train``. They see means and standard deviations over the folds.
        eval_train_metric: Evaluate on each fold's training rows too.
        return_cvbooster: Add the models to the result, under ``"cvbooster"``.

    Returns:
        Lists with a value for each round up to the best, under keys such as ``"valid auc-mean"``
        and ``"valid auc-stdv"``.
    """
    if not isinstance(train_set, Dataset):
        raise TypeError(
            f"cv() only accepts Dataset object, train_set has type '{type(train_set).__name__}'."
        )
    if metrics is not None:
        params = _params.merged(params, {"metric": metrics})
    plan = Plan(params, num_boost_round, callbacks)
    scheme = _folds.Scheme(folds, nfold, stratified, shuffle, seed)
    models = CVBooster()
    models.boosters = _boosters(
        train_set, lambda: scheme.split(train_set, plan.params), plan.params, init_model, fpreproc
    )
    history: dict[str, list[float]] = {}

    def evaluate_fold(booster: Booster) -> list[EvalResult]:
        return (booster.eval_train(feval) if eval_train_metric else []) + booster.eval_valid(feval)

    def evaluate() -> list[EvalResult]:
        results = _summarise([evaluate_fold(booster) for booster in models.boosters])
        for dataset_name, metric, mean, _, deviation in results:
            history.setdefault(f"{dataset_name} {metric}-mean", []).append(mean)
            history.setdefault(f"{dataset_name} {metric}-stdv", []).append(deviation or 0.0)
        return results

    earlier = models.boosters[0].current_iteration()
    try:
        with _cluster.telling(train_set._cluster):
            best = plan.run(
                models, 0, lambda: models.update(fobj=plan.objective), evaluate
            ).best_iteration
    finally:
        if not return_cvbooster:
            models.free_dataset()
    if best:
        history = {key: values[:best] for key, values in history.items()}
        models.best_iteration = best
        for booster in models.boosters:
            booster.best_iteration = earlier + best
    return {**history, "cvbooster": models} if return_cvbooster else dict(history)

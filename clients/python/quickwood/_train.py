"""``train``: from a Dataset to a model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ._booster import Booster
from ._core import _cluster
from ._dataset import Dataset
from ._dataset_locks import locked
from ._loop import Plan, Run, base_model, check_training_set
from ._results import by_name, distinct_name
from ._trainer import Metrics
from .callback import Callback


def named_sets(valid_sets: Any, valid_names: Any, train_set: Dataset) -> list[tuple[Dataset, str]]:
    """Return the Datasets to evaluate, each with a name of its own."""
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    for index, dataset in enumerate(sets):
        if not isinstance(dataset, Dataset):
            raise TypeError(
                "Every item in valid_sets must be a Dataset object. "
                f"Item {index} has type '{type(dataset).__name__}'."
            )
        if index >= len(names):
            names.append("training" if dataset is train_set else f"valid_{index}")
    named: dict[str, Dataset] = {}  # results are kept by name
    for dataset, name in zip(sets, names, strict=False):
        if dataset is not train_set or named.get(name) is not train_set:
            named[distinct_name(name, named)] = dataset
    return [(dataset, name) for name, dataset in named.items()]


def _start(
    plan: Plan, train_set: Dataset, named: list[tuple[Dataset, str]], init_model: Any
) -> Booster:
    base = None if init_model is None else base_model(init_model)
    with locked(train_set, *(dataset for dataset, _ in named)):
        booster = Booster._continuing(dict(plan.params), train_set, base)
        try:
            with _cluster.telling(train_set._cluster):
                for dataset, name in named:
                    if dataset is train_set:
                        booster.set_train_data_name(name)
                    else:
                        dataset._validate(train_set)
                        booster.add_valid(dataset, name)
        except BaseException:
            booster.free_dataset()
            raise
    booster.best_iteration = 0
    return booster


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Iterable[Dataset] | Dataset | None = None,
    valid_names: Iterable[str] | str | None = None,
    feval: Metrics = None,
    init_model: str | os.PathLike[str] | Booster | None = None,
    keep_training_booster: bool = False,
    callbacks: Iterable[Callback] | None = None,
) -> Booster:
    """Train a model, on a GPU if there is one and the job repays it.

    Args:
        params: Parameters under LightGBM's names. ``objective`` may be a function ``(scores,
            train_set) -> (gradient, hessian)``; metrics and predictions then get raw scores.
        train_set: The data.
        num_boost_round: How many rounds to train, unless `params` say.
        valid_sets: Datasets to evaluate after each round. `train_set` may be among them.
        valid_names: Their names in results.
        feval: A custom metric or a list of them, each ``feval(predictions, dataset)`` returning
            ``(name, value, higher_is_better)`` or a list of such tuples.
        init_model: A model, or its file, to add the rounds to, after its best. It is not changed,
            and its objective holds unless `params` give another.
        keep_training_booster: Keep the data and the device's memory, so that the result can
            ``update`` and ``eval``, and keep the rounds after the best one.
        callbacks: Functions to call each round, such as ``early_stopping(20)``.

    Returns:
        The model. Unless `keep_training_booster` is set, it is cut to its best round.
    """
    check_training_set(train_set, "train")
    named = named_sets(valid_sets, valid_names, train_set)
    plan = Plan(params, num_boost_round, callbacks)
    booster = _start(plan, train_set, named, init_model)
    try:
        with _cluster.telling(train_set._cluster):
            with_training = any(dataset is train_set for dataset, _ in named)
            run = Run(booster, plan.objective, feval, with_training=with_training)
            first = run.n_rounds[0]
            plan.show_start(run.results if first else list)
            outcome = plan.run(booster, first, run.advance, run.results)
            if outcome.n_best is not None:
                run.keep(outcome.n_best)
            run.finish()
    finally:
        # After an error too: a notebook keeps the traceback, and with it the device's memory.
        if not keep_training_booster:
            booster.free_dataset()
    booster.best_score = by_name(outcome.results or ())
    if not keep_training_booster:
        booster._cut(booster.best_iteration)
    return booster

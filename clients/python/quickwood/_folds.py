"""How ``cv`` divides the rows. For a given seed the folds are LightGBM's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._core import _params
from ._core._cluster import Whole
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._dataset import Dataset

Fold = tuple[Any, Any]


def _model_selection(purpose: str) -> Any:
    try:
        from sklearn import model_selection  # optional
    except ImportError as error:
        raise LightGBMError(f"scikit-learn is required for {purpose} cv") from error
    return model_selection


def _query_ids(n_rows: int, sizes: HostArray | None) -> HostArray:
    if sizes is None:
        return np.zeros(n_rows, np.int32)
    return np.repeat(np.arange(len(sizes)), sizes)


@dataclass
class Scheme:
    """The arguments of ``cv`` that choose the folds."""

    folds: Any
    n_folds: int
    stratified: bool
    shuffle: bool
    seed: int

    def split(self, dataset: Dataset, params: _params.Params) -> Iterable[Fold]:
        """Return each fold's training and validation rows."""
        splitter = self._splitter(params) if self.folds is None else self.folds
        if splitter is not None and not hasattr(splitter, "split"):
            if isinstance(splitter, Iterable):
                return splitter
            raise AttributeError(
                "folds should be a generator or iterator of (train_idx, test_idx) tuples or "
                "scikit-learn splitter object with split method"
            )
        n_rows, sizes = dataset.num_data(), dataset.get_group()
        label = None if splitter is None else dataset.get_field("label")  # it may be on a GPU
        if dataset._cluster is None:
            return self._split(splitter, n_rows, label, sizes)
        # Every rank draws the folds of all the rows, and keeps its own part of each.
        whole = Whole(dataset._cluster, dataset._runs, n_rows)
        folds = self._split(splitter, whole.n_rows, whole.rows(label), whole.queries(sizes))
        return [(whole.own(training), whole.own(validation)) for training, validation in folds]

    def _split(
        self, splitter: Any, n_rows: int, label: HostArray | None, sizes: HostArray | None
    ) -> Iterable[Fold]:
        if splitter is None:
            return self._plain(n_rows)
        is_stratified = self.folds is None and "Stratified" in type(splitter).__name__
        if is_stratified and (label is None or np.any(label % 1)):
            raise ValueError(
                "Stratified folds need labels that are classes, but these are continuous or "
                "absent. Pass stratified=False"
            )
        # Splitters that ignore groups warn when they are given any.
        is_grouped = sizes is not None or "Group" in type(splitter).__name__
        folds: Iterable[Fold] = splitter.split(
            X=np.empty(n_rows),
            y=label,
            groups=_query_ids(n_rows, sizes) if is_grouped else None,
        )
        return folds

    def _splitter(self, params: _params.Params) -> Any:
        if _params.resolved(params, "objective") in ("lambdarank", "rank_xendcg"):
            return _model_selection("ranking").GroupKFold(self.n_folds)
        if self.stratified:
            seed = self.seed if self.shuffle else None
            maker = _model_selection("stratified").StratifiedKFold
            return maker(self.n_folds, shuffle=self.shuffle, random_state=seed)
        return None

    def _plain(self, n_rows: int) -> Iterator[Fold]:
        if not 2 <= self.n_folds <= n_rows:
            raise ValueError(f"nfold must be from 2 to the {n_rows} rows, but is {self.n_folds}")
        rows = (
            np.random.RandomState(self.seed).permutation(n_rows)
            if self.shuffle
            else np.arange(n_rows)
        )
        for part in np.array_split(rows, self.n_folds):
            yield np.setdiff1d(rows, part, assume_unique=True), part

"""How ``cv``, ``tune`` and ``validation_fraction`` divide the rows.

For a given seed, ``cv``'s folds are LightGBM's. Nor do the other two use src/train/split.c, which
returns Datasets on one machine: they need row numbers, which follow a caller's groups and are drawn
over all the rows of a cluster.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._core import _params
from ._core._cluster import Whole
from ._core._dtypes import HostArray
from ._core._errors import LightGBMError
from ._dataset import Dataset, row_numbers

Fold = tuple[Any, Any]

# scikit-learn's splitters that know nothing of queries, and can as well be given those as rows.
_ROW_SPLITTERS = {
    *("KFold", "RepeatedKFold", "ShuffleSplit", "TimeSeriesSplit", "LeaveOneOut", "LeavePOut"),
    *("StratifiedKFold", "RepeatedStratifiedKFold", "StratifiedShuffleSplit"),
}


def ascending(rows: Any) -> HostArray:
    """Return row numbers in the order of the data."""
    numbers = row_numbers(rows)
    return np.sort(numbers) if np.any(numbers[1:] < numbers[:-1]) else numbers


def check_some(folds: list[Any]) -> None:
    """Raise if there are none."""
    if not folds:
        raise ValueError("folds is empty. A generator can be used only once")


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


def _is_event(label: HostArray) -> HostArray:
    """Return 1 for the rows of survival labels whose time is known, and 0 for the censored."""
    return np.asarray(label > 0 if label.ndim == 1 else label[:, 0] == label[:, -1], np.float32)


def _by_query(splitter: Any, label: HostArray | None, sizes: HostArray) -> Iterator[Fold]:
    """Have a splitter divide the queries. Each counts as the class of its greatest label."""
    sizes = sizes[sizes > 0]
    ids = _query_ids(0, sizes)
    classes = None if label is None else np.maximum.reduceat(label, sizes.cumsum() - sizes)
    for training, validation in splitter.split(X=np.empty(len(sizes)), y=classes):
        yield np.flatnonzero(np.isin(ids, training)), np.flatnonzero(np.isin(ids, validation))


def _rarest(label: HostArray) -> HostArray:
    """Return the number of each row's rarest label of several, or -1 if it has none."""
    has = label > 0
    return np.where(has.any(1), np.where(has, has.sum(0), len(has) + 1).argmin(1), -1)


def _are_marks(label: HostArray) -> bool:
    return bool(np.all(np.isin(label, (-1, 0, 1)) | np.isnan(label)))


def is_survival(params: _params.Params) -> bool:
    """Say whether the labels are times, of which some are censored."""
    return _params.resolved(params, "objective").startswith("survival_")


def labels_to_spread(dataset: Dataset, params: _params.Params) -> HostArray | None:
    """Return the labels, or for survival, whether each row has an event."""
    label: HostArray | None = dataset.get_field("label")
    return _is_event(label) if label is not None and is_survival(params) else label


def sort_keys(label: HostArray | None) -> HostArray | None:
    """Return a value for each row: its label, its rarest of several, or its first target."""
    if label is None or label.ndim == 1:
        return label
    return _rarest(label) if _are_marks(label) else label[:, 0]


def shuffled(n_rows: int, keys: HostArray | None, seed: int) -> HostArray:
    """Return all row numbers in the order of their keys, and otherwise at random."""
    order = np.random.RandomState(seed).permutation(n_rows)
    return order if keys is None else order[np.argsort(keys[order], kind="stable")]


@dataclass
class Dealer:
    """A splitter that deals rows out in the order of their labels, or groups in that of size."""

    n_folds: int
    seed: int

    def split(self, X: HostArray, y: HostArray | None, groups: HostArray | None) -> Iterator[Fold]:
        """Yield each fold's training and validation rows."""
        keys, ids = sort_keys(y), np.arange(len(X))
        if groups is not None:
            _, ids, keys = np.unique(groups, return_inverse=True, return_counts=True)
        count = len(X) if keys is None else len(keys)
        if not 2 <= self.n_folds <= count:
            what = "rows" if groups is None else "groups"
            raise ValueError(f"nfold must be from 2 to the {count} {what}, but is {self.n_folds}")
        fold_of = np.empty(count, np.int64)
        fold_of[shuffled(count, keys, self.seed)] = np.arange(count) % self.n_folds
        for fold in range(self.n_folds):
            is_held = fold_of[ids] == fold
            yield np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _group_ids(groups: Any, n_rows: int, sizes: HostArray | None) -> HostArray:
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups must have a value for each of {n_rows} rows, not {values.shape}")
    ids: HostArray = np.unique(
        values.astype(str) if values.dtype.kind == "O" else values, return_inverse=True
    )[1]
    queries = _query_ids(n_rows, sizes)
    if sizes is not None and np.any((np.diff(ids) != 0) & (np.diff(queries) == 0)):
        raise ValueError("groups must give all the rows of a query the same value")
    return ids


def _strata(label: HostArray | None) -> HostArray:
    """Return the classes to spread over the folds. Of several labels, a row's rarest counts."""
    if label is not None and label.ndim == 1 and not np.any(label % 1):
        return label
    if label is None or not _are_marks(label):
        raise ValueError(
            "Stratified folds need labels that are classes, but these are continuous or "
            "absent. Pass stratified=False"
        )
    return _rarest(label)


@dataclass
class Scheme:
    """The arguments of ``cv`` that choose the folds."""

    folds: Any
    n_folds: int
    stratified: bool
    shuffle: bool
    seed: int
    groups: Any = None  # a value for each row, for a splitter

    def lists_rows(self) -> bool:
        """Say whether the caller has listed the rows of each fold."""
        return self.folds is not None and not hasattr(self.folds, "split")

    def split(self, dataset: Dataset, params: _params.Params) -> Iterable[Fold]:
        """Return each fold's training and validation rows, for a run with these parameters."""
        if self.lists_rows():
            if self.groups is not None:
                raise ValueError("groups cannot be used with folds that list their rows")
            if isinstance(self.folds, Iterable):
                return self.folds
            raise AttributeError(
                "folds should be a generator or iterator of (train_idx, test_idx) tuples or "
                "scikit-learn splitter object with split method"
            )
        n_rows, sizes = dataset.num_data(), dataset.get_group()
        needs_label = self.folds is not None or self.stratified
        label = labels_to_spread(dataset, params) if needs_label else None  # it may be on a GPU
        if self.groups is not None:
            return self._by_group(dataset, label, _group_ids(self.groups, n_rows, sizes))
        if dataset._cluster is None:
            return self._split(n_rows, label, sizes)
        # Every rank draws the folds of all the rows, and keeps its own part of each.
        whole = Whole(dataset._cluster, dataset._runs, n_rows)
        folds = self._split(whole.n_rows, whole.rows(label), whole.queries(sizes))
        return [(whole.own(training), whole.own(validation)) for training, validation in folds]

    def _by_group(self, dataset: Dataset, label: HostArray | None, ids: HostArray) -> list[Fold]:
        if dataset._cluster is not None:
            raise ValueError("groups cannot be used on several machines: list each rank's folds")
        if (name := type(self.folds).__name__) in _ROW_SPLITTERS:
            raise ValueError(f"{name} ignores groups. Use a splitter such as GroupKFold, or none")
        return list(self.folds.split(X=np.empty(len(ids)), y=label, groups=ids))

    def _split(
        self, n_rows: int, label: HostArray | None, sizes: HostArray | None
    ) -> Iterable[Fold]:
        splitter = self._splitter(sizes is not None) if self.folds is None else self.folds
        if splitter is None:
            return self._plain(n_rows)
        if sizes is not None and type(splitter).__name__ in _ROW_SPLITTERS:
            return _by_query(splitter, label, sizes)
        if self.folds is None and "Stratified" in type(splitter).__name__:
            label = _strata(label)
        # Splitters that ignore groups warn when they are given any.
        is_grouped = sizes is not None or "Group" in type(splitter).__name__
        folds: Iterable[Fold] = splitter.split(
            X=np.empty(n_rows),
            y=label,
            groups=_query_ids(n_rows, sizes) if is_grouped else None,
        )
        return folds

    def _splitter(self, has_queries: bool) -> Any:
        if has_queries:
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
            is_held_out = np.zeros(n_rows, bool)
            is_held_out[part] = True
            yield np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)

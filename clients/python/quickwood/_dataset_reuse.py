"""Whether the bins that one run gave a Dataset serve the next, and finding them again if not."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _ingest
from ._core import _cluster, _params
from ._core._calls import call
from ._core._errors import LightGBMError
from ._core._native import LevelType, lib
from ._dataset_state import READING, DatasetState

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._model import Model

# Whatever an earlier run said of these, the next one's trees are the same.
_NEUTRAL = (
    "enable_bundle",
    "is_enable_sparse",
    "pre_partition",
    "feature_pre_filter",
    "linear_tree",
)
_COLUMN_LISTS = ("categorical_feature", "ignore_column")  # which a model records by position


def _conflict(built: _params.Params, wanted: _params.Params) -> LightGBMError | None:
    """Return why a Dataset that was built with some parameters cannot honour others, if so."""
    texts = (_params.to_text(_params.without(p, "categorical_feature")) for p in (built, wanted))
    try:
        call(lib.qw_params_check_change, *texts)
    except LightGBMError as error:
        return error.with_traceback(None)
    return None


def _leaf_size(params: _params.Params) -> int:
    sources = ("path_smooth", "min_sum_hessian_in_leaf")
    return int(_params.resolved(params, "min_data_in_leaf", *sources))


def _left_behind(what: str) -> LightGBMError:
    return LightGBMError(
        f"An earlier run built this Dataset with {what}, which this run does not ask for, and its "
        "raw data is freed. Ask for the same, or make the Dataset with free_raw_data=False"
    )


class ReusableDataset(DatasetState):
    """The part of ``Dataset`` that makes each run get what a new Dataset would give it.

    Its methods are called with the Datasets locked.
    """

    def _build_for(self, params: Mapping[str, Any], base: Model | None) -> None:
        """Build as the training set of a run."""
        try:
            self._suit(_params.effective(params), base)  # the trainer will warn of the rest, once
            self._continue_from(base)
        except BaseException:
            for link in self.get_ref_chain():
                if link._handle is None:
                    link._asked = None
            self._forget_base()
            raise

    def _suit(self, params: _params.Params, base: Model | None, *, is_lender: bool = False) -> None:
        """Drop bins that `params` would not give, and note what the next are to be found with.

        A reference keeps whatever `params` do not contradict, since its bins were asked for.
        """
        wanted = _params.merged(self.params, params)
        if self._is_borrowing and not is_lender:
            self._stop_borrowing(base)
        if self._used_indices is not None:
            self._parent()._suit(wanted, base, is_lender=is_lender)
        elif self.reference is not None:
            binning = {k: v for k, v in params.items() if _params.group(k) == "dataset"}
            binning = _params.without(binning, *READING, "categorical_feature")
            binning |= _params.only(wanted, "min_data_in_leaf")
            self.reference._suit(binning, None, is_lender=True)
        if self._is_outdated() and self._can_rebuild():
            self._unbuild("the bins")
        if self._handle is not None and self._cluster is None and _cluster.names_others(params):
            self._unbuild("the machines")  # its bins are those of this rank's rows alone
        if self._handle is not None and self._used_indices is None:
            self._drop_unsuitable(params, base, keeps_rest=is_lender)
        if self._handle is None:
            self._asked = copy.deepcopy(wanted)

    def _drop_unsuitable(
        self, params: _params.Params, base: Model | None, *, keeps_rest: bool
    ) -> None:
        wanted = _params.merged(self.params, params)
        if self._misses_rare_columns(params if keeps_rest else wanted, is_given=keeps_rest):
            if self.data is None and self._spare_data is not None:
                self._check_spare_data()
            self._unbuild("a lower min_data_in_leaf with feature_pre_filter=true")
            return
        given = _params.without(_params.merged(self._built_with, params), "min_data_in_leaf")
        if not _params.is_on(given, "linear_tree"):  # the raw values do no harm
            given = _params.without(given, "linear_tree")
        error = _conflict(self._built_with, given) or self._category_conflict(params)
        is_own = not keeps_rest and self.reference is None and not self._is_from_saved
        if self.data is not None:
            if error or (is_own and (self._leftovers(wanted) or self._would_differ(wanted, base))):
                self._unbuild("parameters")
        elif error:
            raise error
        elif is_own:
            neutral = () if self._is_sampled() else ("data_random_seed",)
            left = _params.without(self._leftovers(wanted), *_NEUTRAL, *neutral)
            if left and base is not None:
                left = self._unlike_model(left, base.params())
            if left:
                raise _left_behind(", ".join(f"{key}={value}" for key, value in left.items()))

    def _unlike_model(self, left: _params.Params, recorded: _params.Params) -> _params.Params:
        """Return those leftovers that the model to continue was not trained with."""
        names = self._names()

        def differs(key: str, value: Any) -> bool:
            own = _params.get(recorded, key)
            if own is None:
                return True
            if not _params.only({key: value}, *_COLUMN_LISTS):
                return _conflict({key: own}, {key: value}) is not None
            ours, theirs = (_ingest.positions(_ingest.listed(v), names, None) for v in (value, own))
            return not set(ours) <= set(theirs)

        return {key: value for key, value in left.items() if differs(key, value)}

    def _misses_rare_columns(self, wanted: _params.Params, *, is_given: bool) -> bool:
        """Say whether the leaf size is lower than the one by which columns were left out."""
        if self.reference is not None or (
            is_given and not _params.only(wanted, "min_data_in_leaf")
        ):
            return False
        least = lib.qw_dataset_leaf_sizes(self._handle).least
        return not self._is_from_saved and _leaf_size(wanted) < least

    def _leftovers(self, wanted: _params.Params) -> _params.Params:
        """Return what only an earlier run said of the bins, where it is not the default."""
        left = {
            key: value
            for key, value in _params.without(self._built_with, "categorical_feature").items()
            if _params.group(key) == "dataset"
            and _params.get(wanted, key) is None
            and _conflict({}, {key: value})
        }
        chosen = _params.get(self._asked or {}, "categorical_feature")
        if (
            _ingest.is_auto(self.categorical_feature)
            and _ingest.is_auto(_params.get(wanted, "categorical_feature"))
            and not _ingest.is_auto(chosen)
            and self._categorical() != self._categorical(by_levels=True)
        ):
            left["categorical_feature"] = chosen
        return left

    def _is_sampled(self) -> bool:
        n_sampled = int(_params.resolved(self._built_with, "bin_construct_sample_cnt"))
        return self._cluster is not None or lib.qw_dataset_n_rows(self._handle) > n_sampled

    def _would_differ(self, wanted: _params.Params, base: Model | None) -> bool:
        """Say whether a new Dataset would have fewer columns, another sample, or other codes."""
        if _leaf_size(wanted) > lib.qw_dataset_leaf_sizes(self._handle).most:
            return True
        ours, theirs = (_params.resolved(p, "data_random_seed") for p in (wanted, self._built_with))
        if ours != theirs and self._is_sampled():
            return True
        lent = base.levels() or None if base is not None else None
        return lent != self._lent_levels and (lent is None or lent != self._levels())

    def _category_conflict(self, params: _params.Params) -> LightGBMError | None:
        wanted = _params.get(params, "categorical_feature")
        if _ingest.is_auto(wanted) or self.reference is not None:
            return None
        for earlier in (self._built_with, self._asked or {}):
            chosen = _params.only(earlier, "categorical_feature")
            if _params.to_text(chosen) == _params.to_text({"categorical_feature": wanted}):
                return None
        if self._names_categorical(wanted):
            return None
        if not _ingest.is_auto(self.categorical_feature):
            return LightGBMError(_ingest.CATEGORICAL_TWICE)
        return LightGBMError(
            "Cannot change categorical_feature after the Dataset's raw data is freed. Give it to "
            "the Dataset, or make that with free_raw_data=False"
        )

    def _names_categorical(self, features: Any) -> bool:
        """Say whether these are the categorical columns already."""
        names = self._names()
        named = set(_ingest.positions(_ingest.listed(features), names, len(names)))
        levels = (info.levels and info.levels.contents for info in self._feature_infos())
        text = {i for i, c in enumerate(levels) if c and c.type == LevelType.TEXT and not c.ordered}
        return set(self._categorical()) == (named and named | text)

    def _training_params(self, params: _params.Params) -> _params.Params:
        """Return a run's parameters together with those that this built Dataset fixes."""
        fixed, link = self._binning(), self
        while link.reference is not None and _params.get(link.params, "linear_tree") is None:
            link = link.reference
        is_leftover = _params.get(link.params, "linear_tree") is None and not link._is_from_saved
        if is_leftover and _params.is_on(fixed, "linear_tree"):
            fixed = _params.merged(fixed, {"linear_tree": False})
        # The library is not told of the columns that were taken out of batches.
        settled = "categorical_feature", "weight_column", "group_column"
        params = _params.without(_params.merged(fixed, params), *settled)
        return params | self._categorical_params()

    def _validate(self, training: Dataset) -> None:
        """Borrow the bins of a run's training set, unless the two share theirs anyway."""
        if self.get_ref_chain() & training.get_ref_chain():
            return
        if self._used_indices is not None:
            self._parent()._validate(training)
            return
        self._unbuild("reference")
        if not self._is_borrowing:
            self._own_reference, self._is_borrowing = self.reference, True
        self.reference = training

    def _stop_borrowing(self, base: Model | None) -> None:
        if self._handle is not None and not self._can_rebuild():
            if base is None:
                raise _left_behind("the bins of its training set")
            return
        self._unbuild("reference")
        self.reference, self._own_reference, self._is_borrowing = self._own_reference, None, False

    def _is_outdated(self) -> bool:
        """Say whether the reference has dropped the bins that this Dataset has from it."""
        lender = self.reference
        return self._handle is not None and lender is not None and lender._bins != self._bins

    def _follow_reference(self, params: _params.Params) -> None:
        """Have a validation set take its reference's present bins."""
        if self.reference is not None:
            self.reference._follow_reference({})
        if self._is_outdated() and self._can_rebuild():
            self._unbuild("the bins")
        if self._handle is None and params:
            self._asked = _params.merged(self.params, params)

    def get_ref_chain(self, ref_limit: int = 100) -> set[Any]:
        """Follow ``reference`` from this Dataset to the one whose bins it has.

        Args:
            ref_limit: The most Datasets to collect.

        Returns:
            The Datasets on the way, with this one.
        """
        chain: set[DatasetState] = set()
        link: DatasetState | None = self
        while link is not None and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

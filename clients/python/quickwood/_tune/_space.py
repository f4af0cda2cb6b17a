"""What ``tune`` searches: ranges that hold for any scale of labels, and where it looks first.

Every option here keeps a small table's rounds resident on a GPU.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._core import _params

MAX_ROUNDS = 3000
_MAX_LEAVES = 255
_ENCODINGS = ("auto", "raw", "target,count")

_BAGGING = ("pos_bagging_fraction", "neg_bagging_fraction")

# The first trials differ in the two things that tables disagree on most: how much interaction they
# reward, and whether levels are better encoded. The last is close to the defaults.
_CAUTIOUS: _params.Params = {
    "learning_rate": 0.05,
    "num_iterations": 200,
    "num_leaves": 16,
    "min_data_in_leaf": 20,
    "lambda_l2": 3.0,
    "path_smooth": 10.0,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.8,
    "category_encoders": "auto",
    "prior_weight": 5.0,
    "cat_smooth": 30.0,
    "cat_l2": 10.0,
}
_FIRST_TRIALS: tuple[_params.Params, ...] = (
    _CAUTIOUS,
    _CAUTIOUS | {"num_leaves": 64, "min_data_in_leaf": 10, "feature_fraction": 0.7},
    _CAUTIOUS | {"num_leaves": 8, "category_encoders": "raw", "cat_smooth": 60.0},
    _CAUTIOUS
    | {"learning_rate": 0.1, "num_leaves": 31, "lambda_l2": 0.0, "path_smooth": 0.0}
    | {"feature_fraction": 1.0, "bagging_fraction": 1.0}
    | {"category_encoders": "raw", "cat_smooth": 10.0},
)


@dataclass(frozen=True)
class Range:
    """The values of a number, which are whole if the bounds are."""

    low: float
    high: float
    is_logarithmic: bool = True

    def nearest(self, value: float) -> float:
        """Return the value in the range that is closest to `value`."""
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Table:
    """What the search needs to know of the training data."""

    n_rows: int
    n_columns: int
    has_categories: bool
    can_encode: bool
    least_leaf_size: int  # for which it has all its columns


def _gives(params: _params.Params, *names: str) -> bool:
    return bool(_params.only(params, *names))


def _tree_ranges(fixed: _params.Params, table: Table) -> dict[str, Range]:
    depth = int(_params.resolved(fixed, "max_depth"))
    n_leaves = min(
        _MAX_LEAVES, max(table.n_rows // 20, 4), 2 ** min(depth, 8) if depth > 0 else 256
    )
    least = max(table.least_leaf_size, 2)
    return {
        "num_leaves": Range(min(4, n_leaves), n_leaves),
        "min_data_in_leaf": Range(least, max(min(table.n_rows // 20, 200), least)),
        "lambda_l2": Range(0.01, 100.0),
        "path_smooth": Range(0.1, 200.0),
    }


def _sampling_ranges(fixed: _params.Params, table: Table) -> dict[str, Range]:
    ranges = {}
    most = 0.95 if _params.resolved(fixed, "boosting") == "rf" else 1.0  # a forest must sample
    if table.n_columns > 1:
        least = min(max(table.n_columns**-0.5, 0.1), 0.3)
        ranges["feature_fraction"] = Range(least, 1.0, is_logarithmic=False)
    is_goss = _params.resolved(fixed, "data_sample_strategy", "boosting") == "goss"
    if not (is_goss or _gives(fixed, *_BAGGING) or _params.number(fixed, "bagging_freq", 1) <= 0):
        ranges["bagging_fraction"] = Range(0.5, most, is_logarithmic=False)
    return ranges


class Space:
    """The parameters that `fixed` leaves open, and the values that each may take."""

    def __init__(self, fixed: _params.Params, table: Table) -> None:
        self._fixed = fixed
        boosting = _params.resolved(fixed, "boosting")
        n_rounds = _params.number(fixed, "num_iterations")
        has_patience = _params.number(fixed, "early_stopping_round", 0) > 0
        self.stops_early = boosting != "dart" and (n_rounds is None or has_patience)
        ranges = _tree_ranges(fixed, table) | _sampling_ranges(fixed, table)
        if boosting != "rf":
            ranges["learning_rate"] = self._rates(n_rounds, is_dart=boosting == "dart")
        if not self.stops_early:
            ranges["num_iterations"] = Range(50, 500)
        self.choices: dict[str, tuple[str, ...]] = {}
        if table.has_categories:
            ranges |= {"cat_smooth": Range(1.0, 200.0), "cat_l2": Range(1.0, 200.0)}
            if table.can_encode and not _gives(fixed, "category_encoders"):
                self.choices["category_encoders"] = _ENCODINGS
            if self.choices or _params.resolved(fixed, "category_encoders") != "raw":
                ranges["prior_weight"] = Range(1.0, 50.0)
        self.ranges = {name: own for name, own in ranges.items() if not _gives(fixed, name)}

    @staticmethod
    def _rates(n_rounds: int | None, *, is_dart: bool) -> Range:
        """Return rates at which the rounds that there are can fit the data."""
        if n_rounds is None:
            return Range(0.05, 0.5) if is_dart else Range(0.025, 0.2)
        return Range(min(2 / max(n_rounds, 1), 0.1), min(max(30 / max(n_rounds, 1), 0.1), 0.8))

    def first_trials(self) -> list[_params.Params]:
        """Return the settings to try before any that are drawn."""
        trials: list[_params.Params] = []
        for wanted in _FIRST_TRIALS:
            trial: _params.Params = {name: wanted[name] for name in self.choices}
            for name, own in self.ranges.items():
                trial[name] = own.nearest(wanted[name])
            if trial not in trials:
                trials.append(trial)
        return trials

    def completed(self, proposed: _params.Params) -> _params.Params:
        """Return proposed settings with those that they need, and without those that are idle."""
        settings = {
            name: float(f"{value:.3g}") if isinstance(value, float) else value
            for name, value in proposed.items()
        }
        if "bagging_fraction" in settings and not _gives(self._fixed, "bagging_freq"):
            settings["bagging_freq"] = 1
        if settings.get("category_encoders") == "raw":
            settings.pop("prior_weight", None)
        if settings.get("category_encoders") == "target,count":
            settings = _params.without(settings, "cat_smooth", "cat_l2")
        return settings

    def stopping(self, settings: _params.Params) -> _params.Params:
        """Return the parameters with which a trial finds its number of rounds."""
        if not self.stops_early:
            return {}
        rate = float(_params.resolved(self._fixed | settings, "learning_rate"))
        patience = min(max(round(2 / rate), 20), 200)  # slower learners improve over more rounds
        return {
            "num_iterations": _params.number(self._fixed, "num_iterations", MAX_ROUNDS),
            "early_stopping_round": max(_params.number(self._fixed, "early_stopping_round", 0), 0)
            or patience,
            "first_metric_only": True,
        }

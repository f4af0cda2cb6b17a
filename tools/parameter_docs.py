"""Write docs/parameters.md from the table of parameters, as a built library describes it.

python tools/parameter_docs.py LIBRARY [--check]
"""

from __future__ import annotations

import argparse
import ctypes
import itertools
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "parameters.md"
GROUPS = {
    "learning": "Learning",
    "objective": "Objectives",
    "metric": "Metrics",
    "dataset": "Datasets",
    "predict": "Prediction",
    "gpu": "Devices",
    "network": "Several machines",
    "io": "Files and messages",
}
INTRODUCTION = """\
<!-- Written by tools/parameter_docs.py from src/params/params.def. Do not edit. -->
# Parameters

Names, aliases and defaults are LightGBM's, except that `device_type` is `auto`. `gradient_bits`,
`exact_leaf_counts`, `allow_negative_weights` and `decimal_mark` are Quickwood's own, as are
`category_encoders`, `num_target_encoding_folds`, `prior_weight`, `normal_calibration`,
`aft_loss_distribution`, `aft_loss_distribution_scale`, `survival_times` and `multi_strategy`.
`quickwood params NAME` prints an entry.

- As text, parameters are `key=value` pairs separated by white space. A value with white space goes
  in double quotes, with the escapes `\\"` and `\\\\`.
- Booleans are `true` and `false` in any case, `1` and `0`, or `+` and `-`. Lists have commas.
  An empty value counts as not given.
- A main name beats an alias, a shorter alias a longer one, and a name's first use its later ones.
  An overridden value or an unknown name gets a warning.
- A misspelt name is an error: one that differs from a known name only in case, in `-` or `.` for
  `_`, or, from seven letters on, in one letter. So are `pred_interactions` and
  `validation_fraction`, which are arguments of `predict` and of the estimators.
- Wrong types, values out of range and conflicting parameters are errors.
- A built Dataset fixes the parameters under [Datasets](#datasets), and can limit
  `min_data_in_leaf`. Python [builds it again](python.md#use-a-dataset-again).

| Given | Effect |
|---|---|
| `max_depth` without `num_leaves` | `num_leaves` is the lesser of 31 and 2^`max_depth` |
| `path_smooth` above 0 | `min_data_in_leaf` is at least 2 |
| `min_sum_hessian_in_leaf=0` | `min_data_in_leaf` is at least 1 |
| `data_sample_strategy=goss` | `bagging_by_query` is off; bagging is an error |
| `boosting=rf` | Needs bagging, GOSS or a `feature_fraction` below 1 |
| A multiclass objective | Needs `num_class` above 1 and multiclass metrics; no other takes them |
| `linear_tree` | An error with `zero_as_missing` or `objective=regression_l1` |
| `monotone_constraints` | An error with `regression_l1`, `quantile` and `mape` |
| `is_unbalance` | An error with `scale_pos_weight` |
"""


class Info(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_char_p)
        for name in ("name", "aliases", "type", "default", "range", "group", "help")
    )


def describe(library: Path) -> list[dict[str, str]]:
    describe_one = ctypes.CDLL(str(library.resolve())).qw_param_describe
    describe_one.restype = ctypes.c_bool
    entries = []
    info = Info()
    for index in itertools.count():
        if not describe_one(index, ctypes.byref(info)):
            break
        entries.append({field[0]: getattr(info, field[0]).decode() for field in Info._fields_})
    return entries


def as_code(words: str) -> str:
    return ", ".join(f"`{word.strip()}`" for word in words.split(",") if word)


def row(entry: dict[str, str]) -> str:
    bounds = entry["range"]
    if bounds.startswith((">", "<")):
        values = ", ".join([entry["type"], *(f"`{bound}`" for bound in bounds.split())])
    elif entry["name"] in ("objective", "metric"):
        values = f"[{entry['name']}s](objectives.md#{entry['name']}s)"
    else:
        values = as_code(bounds) or entry["type"]
    aliases = f" Aliases: {as_code(entry['aliases'])}." if entry["aliases"] else ""
    cells = as_code(entry["name"]), as_code(entry["default"]), values, entry["help"] + aliases
    return f"| {' | '.join(cells)} |\n"


def page(entries: list[dict[str, str]]) -> str:
    sections = {
        group: f"\n## {title}\n\n| Name | Default | Values | Meaning |\n|---|---|---|---|\n"
        for group, title in GROUPS.items()
    }
    for entry in entries:
        sections[entry["group"]] += row(entry)
    return INTRODUCTION + "".join(sections.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    args = parser.parse_args()
    text = page(describe(args.library))
    if not args.check:
        PAGE.write_text(text)
    elif PAGE.read_text() != text:
        sys.exit("docs/parameters.md is out of date: run this script without --check")


if __name__ == "__main__":
    main()

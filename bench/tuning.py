"""Held-out loss and seconds on the real tables of tables.py, as a Markdown table.

    python bench/tuning.py --device cuda default auto tune catboost

default    train() at its defaults
auto       the same with category_encoders=auto
tune       tune() at its defaults
catboost   CatBoost at its defaults, on the CPU

The loss is the log loss or the RMSE, and its figure the mean over random 80/20 splits. The time is
that of the slowest split, from the frame to the model, once the libraries are loaded.

`--tables` also takes the names in OTHERS, tables on which the search was not developed.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tables
from tables import Table

Predict = Callable[[pd.DataFrame], Any]

MAIN = {name: table for name, table in tables.TABLES.items() if name != "all_flights"}
OTHERS = {
    "credit": Table(
        "modeldata/credit_data",
        "binary",
        lambda data: data.Status == "bad",
        categories="Home Marital Records Job",
        numbers="Seniority Time Age Expenses Income Assets Debt Amount Price",
    ),
    "churn": Table(
        "modeldata/mlc_churn",
        "binary",
        lambda data: data.churn == "yes",
        categories="state area_code international_plan voice_mail_plan",
        numbers="account_length number_vmail_messages total_day_minutes total_day_calls "
        "total_eve_minutes total_eve_calls total_night_minutes total_night_calls "
        "total_intl_minutes total_intl_calls number_customer_service_calls",
    ),
    "ames": Table(
        "modeldata/ames",
        "regression",
        lambda data: np.log(data.Sale_Price),
        categories="MS_SubClass MS_Zoning Neighborhood Overall_Cond Exterior_1st Sale_Condition",
        numbers="Lot_Area Year_Built Year_Remod_Add Total_Bsmt_SF First_Flr_SF Gr_Liv_Area "
        "Full_Bath Fireplaces Garage_Area Longitude Latitude",
    ),
    "diamonds": Table(
        "ggplot2/diamonds",
        "regression",
        lambda data: data.price,
        categories="cut color clarity",
        numbers="carat depth table x y z",
        max_rows=15_000,
    ),
    "loans": Table(
        "openintro/loans_full_schema",
        "regression",
        lambda data: data.interest_rate,
        categories="emp_title state homeownership verified_income loan_purpose",
        numbers="annual_income debt_to_income term loan_amount total_credit_limit "
        "total_debit_limit inquiries_last_12m delinq_2y",
    ),
    "hotels": Table(
        "modeldata/hotel_rates",
        "regression",
        lambda data: data.avg_price_per_room,
        categories="meal country market_segment agent company reserved_room_type",
        numbers="lead_time adults children stays_in_week_nights arrival_date_num",
    ),
}
TABLES = MAIN | OTHERS


def load(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    if folder is None:
        return TABLES[name].load()
    path = folder / f"{name}.parquet"
    if not path.exists():
        x, y = TABLES[name].load()
        x.assign(label=y).to_parquet(path)
    x = pd.read_parquet(path)
    return x, x.pop("label").to_numpy()


def fit(contender: str, params: dict[str, Any], x: pd.DataFrame, y: np.ndarray) -> Predict:
    if contender == "catboost":
        catboost, is_binary = importlib.import_module("catboost"), params["objective"] == "binary"
        model = (catboost.CatBoostClassifier if is_binary else catboost.CatBoostRegressor)(
            verbose=0,
            allow_writing_files=False,
            thread_count=params["num_threads"] or -1,
            cat_features=list(x.select_dtypes("category")),
        ).fit(x, y)
        return lambda rows: model.predict_proba(rows)[:, 1] if is_binary else model.predict(rows)
    quickwood = importlib.import_module("quickwood")
    if contender == "auto":
        params = {**params, "category_encoders": "auto"}
    function = quickwood.tune if contender == "tune" else quickwood.train
    predict: Predict = function(params, quickwood.Dataset(x, y)).predict
    return predict


def measure(
    contender: str, params: dict[str, Any], x: pd.DataFrame, y: np.ndarray, seed: int
) -> tuple[float, float]:
    """Gives one split's loss and seconds."""
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 4 // 5])
    start = time.perf_counter()
    predict = fit(contender, params, x.iloc[train], y[train])
    seconds = time.perf_counter() - start
    found = predict(x.iloc[test])
    if params["objective"] == "binary":
        return -np.log(np.where(y[test] == 1, found, 1 - found)).mean(), seconds
    return np.sqrt(np.mean((found - y[test]) ** 2)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("contenders", nargs="+", choices=["default", "auto", "tune", "catboost"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--tables", default=",".join(MAIN))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--data", type=Path, help="a folder that keeps the tables, once loaded")
    args = parser.parse_args()
    common = {"device_type": args.device, "num_threads": args.threads, "verbose": -1}
    print("| Table |", *(f"{name} | s |" for name in args.contenders))
    print("|---|" + "--:|--:|" * len(args.contenders))
    for index, name in enumerate(args.tables.split(",")):
        x, y = load(name, args.data)
        params, cells = {**common, "objective": TABLES[name].objective}, []
        for contender in args.contenders:
            if index == 0:
                measure(contender, params, x[:100], y[:100], 0)  # loads what it needs
            runs = [measure(contender, params, x, y, seed) for seed in range(args.splits)]
            losses, seconds = zip(*runs, strict=True)
            cells.append(f"{statistics.mean(losses):.4f} | {max(seconds):.2f} |")
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()

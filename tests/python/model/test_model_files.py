"""Model text, the JSON dump and C source, beside LightGBM's."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import peer_models
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from peer_models import KINDS, prediction_of, strange_rows, trained

import quickwood as qw
from quickwood._core._native import ModelFormat, Rounds

lgb = pytest.importorskip("lightgbm")
pd = pytest.importorskip("pandas")

QUIET = {"verbosity": -1, "num_threads": 1}
NAMES = ["size, m", "a[0]:b", "цена", "p\\q", "line\nbreak", "a b", "a_b", '*/ "x"=??/']


def assert_same(actual, expected):
    assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def dump(model, **options):
    """LightGBM misreads the last bit of the six-digit numbers, so those are rounded again."""

    def mend(members):
        rough = members.keys() & {"internal_value", "internal_weight", "shrinkage"}
        return members | {key: float(f"{members[key]:.15g}") for key in rough}

    return json.loads(json.dumps(model.dump_model(**options)), object_hook=mend)


@pytest.mark.parametrize("kind", KINDS)
def test_lightgbms_text_and_dump_come_back_unchanged(kind):
    theirs = trained(lgb, kind)
    ours = qw.Booster(model_str=theirs.model_to_string())
    for options in ({}, {"start_iteration": 3, "num_iteration": 4, "importance_type": "gain"}):
        assert ours.model_to_string(**options) == theirs.model_to_string(**options)
        assert dump(ours, **options) == dump(theirs, **options)
    for importance in ("split", "gain"):
        assert_array_equal(
            ours.feature_importance(importance, 5), theirs.feature_importance(importance, 5)
        )
    bounds = (ours.lower_bound(), ours.upper_bound())
    if kind in ("multiclass", "ova", "forest", "linear"):  # its bounds are not those of the scores
        scores = prediction_of(theirs, strange_rows(), raw_score=True)
        assert bounds[0] <= np.nanmin(scores) <= np.nanmax(scores) <= bounds[1]
    else:
        assert bounds == (theirs.lower_bound(), theirs.upper_bound())


@pytest.mark.parametrize("kind", KINDS)
def test_lightgbm_loads_ours_without_a_word(kind, tmp_path, capfd):
    ours, x = trained(qw, kind), strange_rows()
    ours.save_model(tmp_path / "model.txt")
    lgb.Dataset(x, params={"verbosity": 1}).construct()  # its log level lasts until it is set
    capfd.readouterr()
    theirs = lgb.Booster(model_file=tmp_path / "model.txt")
    assert capfd.readouterr() == ("", "")
    assert theirs.params["device_type"] == "cpu"
    assert_same(theirs.predict(x), ours.predict(x))
    assert dump(theirs) == dump(qw.Booster(model_file=tmp_path / "model.txt"))


@pytest.mark.parametrize("kind", ["regression", "binary", "multiclass"])
def test_lightgbm_refits_ours(kind):
    ours, x = trained(qw, kind), peer_models.rows(seed=5)
    y = peer_models.labels(x, kind)
    refitted = lgb.Booster(model_str=ours.model_to_string()).refit(x, y, decay_rate=0.5)
    assert_array_equal(refitted.predict(x, pred_leaf=True), ours.predict(x, pred_leaf=True))
    assert np.abs(refitted.predict(x) - ours.predict(x)).max() > 1e-3


def test_shuffling_gives_lightgbms_order():
    text = trained(lgb, "multiclass").model_to_string()
    for first, end in ((0, -1), (2, 9), (5, 100)):
        ours = qw.Booster(model_str=text).shuffle_models(first, end).model_to_string()
        assert ours == lgb.Booster(model_str=text).shuffle_models(first, end).model_to_string()
        assert ours != text


def frame(seed):
    rng = np.random.default_rng(seed)
    levels = {"word": ["x", 'é"=', "z\n"], "whole": [7, -1, 2**60 + 1], "real": [0.1, 2.0, 1e30]}
    columns = {"plain": rng.standard_normal(600), "flag": rng.integers(0, 2, 600)}
    for name, values in {**levels, "truth": [True, False], "constant": ["k"]}.items():
        columns[name] = pd.Categorical.from_codes(rng.integers(-1, len(values), 600), values)
    columns["rank"] = pd.Categorical(rng.choice([*"mlh"], 600), categories=[*"lmh"], ordered=True)
    table = pd.DataFrame(columns)
    used = ["word", "whole", "real", "truth", "rank"]
    return table, table["plain"] + sum(table[name].cat.codes % 2 for name in used)


@pytest.mark.parametrize(("maker", "reader"), [(lgb, qw), (qw, lgb), (qw, qw)])
def test_frames_predict_alike_in_both_libraries(maker, reader):
    params = {**QUIET, "min_data_per_group": 5}
    model = maker.train(params, maker.Dataset(*frame(0)), 10)
    loaded = reader.Booster(model_str=model.model_to_string())
    assert loaded.pandas_categorical == model.pandas_categorical
    assert loaded.pandas_categorical[1:4] == [[7, -1, 2**60 + 1], [0.1, 2.0, 1e30], [True, False]]
    table = frame(1)[0]
    expected = model.predict(table)
    for name in ("word", "whole", "real", "truth", "rank"):
        assert model.feature_importance()[list(table).index(name)] > 0
        table[name] = table[name].cat.reorder_categories(table[name].cat.categories[::-1])
    table["word"] = table["word"].cat.add_categories("unseen").fillna("unseen")
    assert_same(loaded.predict(table), expected)
    assert_same(lgb.Booster(model_str=loaded.model_to_string()).predict(table), expected)


def test_a_category_column_that_arrives_as_numbers_keeps_its_levels():
    theirs = lgb.train(QUIET | {"min_data_per_group": 5}, lgb.Dataset(*frame(0)), 10)
    ours, table = qw.Booster(model_str=theirs.model_to_string()), frame(1)[0]
    assert theirs.feature_importance()[list(table).index("real")] > 0
    assert_same(ours.predict(table.astype({"real": "float64"})), theirs.predict(table))


def oddly_named():
    table, y = frame(0)
    return qw.train(QUIET, qw.Dataset(table.set_axis(NAMES, axis=1), y), 3)


def test_any_names_survive_and_stay_distinct():
    text = oddly_named().model_to_string()
    loaded = qw.Booster(model_str=text)
    loaded.predict(frame(1)[0].set_axis(NAMES, axis=1), validate_features=True)
    swapped = frame(1)[0].set_axis([*NAMES[:5], "a_b", "a b", NAMES[7]], axis=1)
    with pytest.raises(qw.basic.LightGBMError, match="'a b' at position 5"):
        loaded.predict(swapped, validate_features=True)
    assert loaded.model_to_string() == text
    assert len(set(loaded.dump_model()["feature_names"])) == len(NAMES)
    assert lgb.Booster(model_str=text).feature_name() == loaded.dump_model()["feature_names"]


def test_crlf(tmp_path, device):
    model, table = oddly_named(), frame(1)[0].set_axis(NAMES, axis=1)
    (tmp_path / "model.txt").write_bytes(model.model_to_string().encode().replace(b"\n", b"\r\n"))
    loaded = qw.Booster(model_file=tmp_path / "model.txt")
    assert_array_equal(loaded.predict(table, device_type=device), model.predict(table))
    assert loaded.model_to_string() == model.model_to_string()


@pytest.mark.parametrize("maker", [qw, lgb])
def test_an_infinite_threshold(maker, device):
    x = np.tile([0, 1, np.nan], 100)[:, None]
    params = {**QUIET, "learning_rate": 1}
    text = maker.train(params, maker.Dataset(x, np.isnan(x[:, 0])), 1).model_to_string()
    assert "threshold=inf\n" in text
    for dtype in ("float32", "float64"):
        rows = np.array([[0], [1], [np.inf], [np.nan]], dtype)
        predicted = qw.Booster(model_str=text).predict(rows, device_type=device)
        assert_allclose(predicted, [0, 0, 0, 1], atol=1e-7)


def test_memory_follows_the_levels_not_their_codes(run_python):
    grown_mb = run_python("""
        import numpy as np, quickwood as qw
        codes = np.array([[3.0], [1e3], [5e7], [7e7]])
        x, y = np.repeat(codes, 200, axis=0), np.repeat([0, 1, 2, 3], 200)
        peak_kb = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak_kb()
        params = {"verbosity": -1, "device_type": "cpu", "learning_rate": 0.5, "num_threads": 1}
        model = qw.train(params, qw.Dataset(x, y, categorical_feature=[0]), 30)
        assert np.allclose(model.predict(codes), [0, 1, 2, 3], atol=1e-3)
        assert np.allclose(model.predict(codes, pred_contrib=True).sum(1), model.predict(codes))
        print((peak_kb() - before) // 1024)
        loaded = qw.Booster(model_str=model.model_to_string(num_iteration=1))
        assert (loaded.predict(codes) == model.predict(codes, num_iteration=1)).all()
    """)
    assert int(grown_mb) < 30  # as bits, each of some 40 sets would take 6 to 9 MB


@pytest.mark.large
def test_a_text_over_two_gib(tmp_path):
    codes = np.array([[3.0], [1.6e7], [1.65e7]])
    data = qw.Dataset(np.repeat(codes, 200, 0), np.repeat([0, 5, -6], 200), categorical_feature=[0])
    model = qw.train(QUIET | {"learning_rate": 0.001}, data, 2400)
    model.save_model(tmp_path / "model.txt")
    assert os.path.getsize(tmp_path / "model.txt") > 2**31
    loaded = qw.Booster(model_file=tmp_path / "model.txt")
    os.remove(tmp_path / "model.txt")
    assert_array_equal(loaded.predict(codes), model.predict(codes))
    assert len(set(loaded.predict(codes))) == 3


def fixture_rows():
    """What the models in tests/fixtures were trained on. It draws nothing, so it cannot drift."""
    i = np.arange(120)
    town = pd.Categorical.from_codes(i % 4 - 1, ["Lima", "Oslo", "Żory"])
    table = pd.DataFrame({"size, m": np.where(i % 11, i * 37 % 101, np.nan), "town": town})
    return table, (i * 37 % 101) / 50 + (i % 4 == 2)


@pytest.mark.parametrize("name", ["model-0.1.0"])
def test_files_of_earlier_versions_open(name):
    path = Path(__file__).parents[2] / "fixtures" / f"{name}.txt"
    model, table = qw.Booster(model_file=path), fixture_rows()[0]
    expected = lgb.Booster(model_file=path).predict(table)
    table["town"] = table["town"].cat.reorder_categories(["Żory", "Lima", "Oslo"])
    assert_array_equal(model.predict(table, validate_features=True), expected)
    assert model.model_to_string() == path.read_text(encoding="utf-8")
    params = {**QUIET, "num_leaves": 4, "min_data_in_leaf": 5, "min_data_per_group": 5}
    params |= {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5, "learning_rate": 0.3}
    continued = qw.train(params, qw.Dataset(*fixture_rows()), 3, init_model=model)
    unbroken = qw.train(params, qw.Dataset(*fixture_rows()), 6)
    assert_allclose(continued.predict(table), unbroken.predict(table), atol=1e-6)


def compiled(model, folder, language):
    (folder / "model.c").write_text(model._model.to_text(ModelFormat.C, Rounds(0, 0)))
    dialect = ["-std=c99"] if language == "c" else ["-std=c++11"]
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
    command = ["cc", "-x", language, *dialect, *strict, "-shared", "-fPIC", "model.c", "-lm"]
    subprocess.run([*command, "-o", "model.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "model.so"))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"ranking", "custom", "dart"}))
def test_c_source_predicts_without_the_library(kind, tmp_path):
    theirs, x = trained(lgb, kind), strange_rows()
    source = compiled(qw.Booster(model_str=theirs.model_to_string()), tmp_path, "c")
    for function, expected in (
        (source.quickwood_predict, theirs.predict(x)),
        (source.quickwood_predict_raw, prediction_of(theirs, x, raw_score=True)),
        (source.quickwood_predict_leaves, theirs.predict(x, pred_leaf=True)),
    ):
        out = np.zeros_like(expected).reshape(len(x), -1)
        for row, into in zip(x, out, strict=True):
            function(row.ctypes, into.ctypes)
        assert_same(out.ravel(), expected.ravel())


@pytest.mark.parametrize("language", ["c", "c++"])
def test_names_and_levels_stay_text_in_c_source(language, tmp_path):
    source = compiled(oddly_named(), tmp_path, language)
    names = (ctypes.c_char_p * len(NAMES)).in_dll(source, "quickwood_feature_names")
    assert [name.decode() for name in names] == NAMES
    source.quickwood_level.restype = ctypes.c_double
    codes = [source.quickwood_level(2, word.encode()) for word in ("z\n", 'é"=', "other")]
    assert_array_equal(codes, [2, 1, np.nan])

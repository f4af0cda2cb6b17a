"""Whatever a name or a level holds, it stays text in pictures, logs, JSON and model files."""

import shutil
from xml.etree import ElementTree

import numpy as np
import program
import pytest
from api_support import QUIET, fit

import quickwood

PRINTABLE = ["%s%n%999d{0}", "a\\Nb\\G\\", "</B>&amp;<TD>\"'", "*/??/"]
NAMES = [*PRINTABLE, "x\nTree=9\n[Warning] y\r", "\x1b[2J\x01\x7f"]
X = np.random.default_rng(0).normal(size=(900, len(NAMES)))


def test_graphviz_shows_names_as_they_are():
    pytest.importorskip("graphviz")
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz's dot")
    model = fit(X, X.sum(axis=1), 1, {"num_leaves": 40}, feature_name=NAMES)
    picture = ElementTree.fromstring(quickwood.create_tree_digraph(model).pipe(format="svg"))
    shown = {text.text for text in picture.iterfind(".//{*}text")}
    assert shown >= {*PRINTABLE, r"x\nTree=9\n[Warning] y\r", r"\x1b[2J\x01\x7f"}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_in_a_warning_stays_on_its_line(name, capsys, tmp_path):
    forced = tmp_path / "bins.json"
    forced.write_text('[{"feature": 0, "bin_upper_bound": [1.5]}]')
    params = {**QUIET, "verbosity": 0, "forcedbins_filename": str(forced)}
    codes = np.arange(100)[:, None] % 4 - 1
    options = {"feature_name": [name], "categorical_feature": [0]}
    quickwood.Dataset(codes, params=params, **options).construct()
    *lines, end = capsys.readouterr().out.split("\n")
    assert not end
    assert all(line.startswith("[Quickwood] ") and line.isprintable() for line in lines)
    blanked = "".join(letter if letter.isprintable() else " " for letter in name)
    assert any(f"({blanked})" in line for line in lines)


def test_a_name_in_an_error_stays_on_its_line():
    pandas = pytest.importorskip("pandas")
    model = fit(X, X[:, 0], 1, feature_name=NAMES[::-1])
    with pytest.raises(quickwood.basic.LightGBMError) as caught:
        model.predict(pandas.DataFrame(X, columns=NAMES), validate_features=True)
    assert f"Expected ' [2J  ' at position 0 but found '{NAMES[0]}'" in str(caught.value)


def test_the_program_lists_one_name_a_line(tmp_path):
    fit(X, X[:, 0], 1, feature_name=NAMES).save_model(tmp_path / "m")
    rows = program.run("info", tmp_path / "m").stdout.split("feature\n")[1].splitlines()
    shown = [row.split("numerical    ")[1] for row in rows]
    assert shown == [*PRINTABLE, r"x\x0aTree=9\x0a[Warning] y\x0d", r"\x1b[2J\x01\x7f"]


def test_names_and_levels_come_back_from_every_file(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=NAMES)
    codes = np.arange(len(X)) % len(NAMES)
    frame[NAMES[0]] = pandas.Categorical.from_codes(codes, NAMES)
    quickwood.Dataset(frame, codes, params=QUIET).save_binary(tmp_path / "rows.bin")
    params = {**QUIET, "learning_rate": 1, "min_data_per_group": 1, "cat_l2": 0}
    quickwood.train(params, quickwood.Dataset(tmp_path / "rows.bin"), 1).save_model(tmp_path / "m")
    model = quickwood.Booster(model_file=tmp_path / "m")
    assert (model.feature_name(), model.num_trees()) == (NAMES, 1)
    assert model.dump_model()["pandas_categorical"] == [NAMES]
    np.testing.assert_allclose(model.predict(frame, validate_features=True), codes, atol=0.01)

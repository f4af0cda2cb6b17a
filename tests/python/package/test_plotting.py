"""The plots hold what the model holds."""

import re
import shutil

import numpy as np
import pytest
from api_support import QUIET, classes, fit, regression

import quickwood

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
pyplot = pytest.importorskip("matplotlib.pyplot")
pytest.importorskip("graphviz")

X, Y = regression()
NAMES = ["a<b", "$x_{1$", "c & d", "unused", "spare"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    params = {"monotone_constraints": [1, 0, 0, 0, 0], "interaction_constraints": [[0, 1, 2]]}
    return fit(X, Y, 20, params, feature_name=NAMES)


def test_importance(model):
    ax = quickwood.plot_importance(
        model, importance_type="gain", precision=1, xlabel="@importance_type@"
    )
    gains = np.sort(model.feature_importance("gain"))[2:]
    assert [bar.get_width() for bar in ax.patches] == gains.tolist()
    assert [text.get_text() for text in ax.texts] == [f"{gain:.1f}" for gain in gains]
    assert (ax.get_yticklabels()[-1].get_text(), ax.get_xlabel()) == ("a<b", "gain")
    ax.figure.canvas.draw()  # which fails if a name is taken for mathematics
    assert len(quickwood.plot_importance(model, ignore_zero=False).patches) == 5
    assert len(quickwood.plot_importance(model, max_num_features=2).patches) == 2


def test_split_values(model):
    ax = quickwood.plot_split_value_histogram(model, "a<b", bins=4, xlim=(-9, 9))
    assert sum(bar.get_height() for bar in ax.patches) == model.feature_importance()[0]
    assert ax.get_title() == "Split value histogram for feature with name a<b"
    assert ax.get_xlim() == (-9, 9)
    with pytest.raises(ValueError, match="not used in splitting"):
        quickwood.plot_split_value_histogram(model, "unused")


def test_metric(model):
    pytest.importorskip("sklearn")
    fitted = quickwood.LGBMRegressor(n_estimators=5, **QUIET)
    fitted.fit(X, Y, eval_X=(X, X), eval_y=(Y, -Y), eval_metric="l1")
    ax = quickwood.plot_metric(fitted, "l1")
    assert {line.get_label(): list(line.get_ydata()) for line in ax.lines} == {
        name: history["l1"] for name, history in fitted.evals_result_.items()
    }
    with pytest.warns(UserWarning, match="More than one metric"):
        assert (
            len(quickwood.plot_metric(fitted.evals_result_, dataset_names=["training"]).lines) == 1
        )
    with pytest.raises(TypeError, match="record_evaluation"):
        quickwood.plot_metric(model)


def test_tree_highlights_the_path_of_a_row():
    rows, y = classes(3)
    model = fit(rows, y, 2, {"objective": "multiclass", "num_class": 3})
    nodes = model.trees_to_dataframe().query("tree_index == 4").set_index("node_index")
    for row, leaf in zip(rows[:5], model.predict(rows[:5], pred_leaf=True)[:, 4], strict=True):
        source = quickwood.create_tree_digraph(model, 4, example_case=row[None]).source
        marked = re.findall(r"^\t(\w+) \[.*color=blue", source, re.MULTILINE)
        assert (marked[0], marked[-1]) == ("split0", f"leaf{leaf}")
        assert len(marked) == nodes.node_depth[f"4-L{leaf}"]
    with pytest.raises(IndexError):
        quickwood.create_tree_digraph(model, 6)


def test_tree_shortens_lists_of_categories():
    codes = np.arange(4000) % 20
    model = fit(codes[:, None], codes % 2, 1, categorical_feature=[0])
    source = quickwood.create_tree_digraph(
        model, show_info=["data_percentage"], max_category_values=4
    ).source
    assert re.search(r"<B>\d\|\|\d\|\|\.\.\.\|\|1\d</B>", source)
    assert "50.00% of data" in source


@pytest.mark.skipif(shutil.which("dot") is None, reason="needs the Graphviz program")
def test_tree_is_drawn(model):
    wide, tall = (
        quickwood.plot_tree(model, tree_index=9, orientation=way, show_info=["leaf_count"])
        .images[0]
        .get_array()
        for way in ("horizontal", "vertical")
    )
    assert wide.shape != tall.shape
    assert wide.std() > 0.05

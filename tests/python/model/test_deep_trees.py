"""A tree may be as deep as it has leaves, and everything that looks inside a model bears it."""

import json
import pickle

import numpy as np
import pytest

import quickwood
from quickwood._model import ALL_ROUNDS, ModelFormat


def chain(n_splits, side="right_child"):
    """A model that predicts min(ceil(x), n_splits), with each split on that side of the last."""
    splits, leaves = np.arange(n_splits), np.arange(n_splits + 1)
    order = 1 if side == "right_child" else -1
    lines = {
        "split_feature": 0 * splits,
        "split_gain": 1 + splits,
        "threshold": splits[::order],
        "decision_type": 0 * splits,
        "left_child" if order == 1 else "right_child": ~splits,
        side: [*splits[1:], ~n_splits],
        "leaf_value": leaves[::order],
        "leaf_count": 1 + 0 * leaves,
        "internal_count": n_splits + 1 - splits,
    }
    text = "tree\nnum_class=1\nlabel_index=0\nmax_feature_idx=0\nobjective=regression\n"
    text += 'feature_names=}}"]\\\nfeature_infos=[0:9]\n\n'
    text += f"Tree=0\nnum_leaves={n_splits + 1}\nnum_cat=0\n"
    text += "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lines.items())
    return quickwood.Booster(model_str=text + "\nend of trees\n")


@pytest.mark.parametrize("side", ["left_child", "right_child"])
def test_the_dump_has_every_level(side):
    node, depth = chain(3000, side).dump_model()["tree_info"][0]["tree_structure"], 0
    while "split_index" in node:
        assert node["split_index"] == depth
        node, depth = node[side], depth + 1
    assert (depth, node["leaf_index"]) == (3000, 3000)


def test_the_dump_and_its_hook_are_those_of_json_loads():
    model, ours, theirs = chain(250), [], []
    text = model._text(ModelFormat.JSON, ALL_ROUNDS, "split")
    assert json.dumps(model.dump_model()) == json.dumps(json.loads(text))
    assert model.dump_model(object_hook=ours.append) is None
    json.loads(text, object_hook=theirs.append)
    assert ours == theirs


@pytest.mark.large
def test_a_raised_recursion_limit_does_not_overflow_the_stack(run_python, tmp_path):
    chain(131071).save_model(tmp_path / "model.txt")
    code = """
        import sys, quickwood
        sys.setrecursionlimit(10**7)
        print(quickwood.Booster(model_file=sys.argv[1]).dump_model()["tree_info"][0]["num_leaves"])
    """
    assert run_python(code, tmp_path / "model.txt") == "131072\n"


def test_tables_histograms_and_pictures():
    pytest.importorskip("pandas")
    pytest.importorskip("graphviz")
    model = pickle.loads(pickle.dumps(chain(3000)))
    assert model.predict([[2500.5]]) == 2501
    table = model.trees_to_dataframe()
    assert (len(table), table["node_depth"].max()) == (6001, 3001)
    assert model.get_split_value_histogram(0, bins=3)[0].tolist() == [1000] * 3
    picture = quickwood.create_tree_digraph(model, example_case=np.array([[1e9]])).source
    assert (picture.count("->"), picture.count("penwidth")) == (6000, 6001)

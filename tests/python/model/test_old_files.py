"""The model files of LightGBM 2.0 and 2.1, whole and cut short, and those of a later format."""

import numpy as np
import pytest

import quickwood
from quickwood.basic import LightGBMError

HEADER = (
    "tree\n{}num_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=1\n"
    "objective={}\nfeature_names=age zone\nfeature_infos=[0:90] 0:1:2\n\n"
)
TREE = (
    "Tree=0\nnum_leaves=3\nsplit_feature=0 1\nsplit_gain=9 4\n{}\nleft_child=-1 -2\n"
    "right_child=1 -3\nleaf_value=0.25 0.5 0.75\nshrinkage=1\n\n\n"
    "feature importances:\nage=1\nzone=1\n"
)
SETS = "num_cat=1\nthreshold=30 0\ndecision_type=2 1\ncat_boundaries=0 1\ncat_threshold=4"
EARLY = "threshold=30 2\ndecision_type=0 1\ndefault_value=50 0\nleaf_parent=0 1 1"
ROWS = np.array([[20.0, 2], [40, 2], [40, 1], [0, 1]])
LEAVES = np.array([0.25, 0.5, 0.75, 0.25])


def text_of(objective="regression", splits=SETS, start=""):
    return HEADER.format(start, objective) + TREE.format(splits)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (text_of(), LEAVES),
        (text_of(start="version=v2\n") + "\npandas_categorical:null", LEAVES),
        (text_of("poisson"), np.exp(LEAVES)),
        (text_of("binary sigmoid:1", start="average_output\n"), LEAVES),
        (text_of(splits=EARLY), [0.25, 0.5, 0.75, 0.75]),
        (text_of("poisson", EARLY), [0.25, 0.5, 0.75, 0.75]),
    ],
    ids=["2.0.10", "2.1", "poisson", "forest", "2.0.4", "early poisson"],
)
def test_an_old_file_predicts_what_it_did(text, expected):
    model = quickwood.Booster(model_str=text)
    for copy in model, quickwood.Booster(model_str=model.model_to_string()):
        np.testing.assert_allclose(copy.predict(ROWS), expected, rtol=1e-15)


def test_an_old_file_is_refused_wherever_it_is_cut():
    text = text_of()
    for size in range(1, len(text) - 1):
        with pytest.raises(LightGBMError, match="Bad model"):
            quickwood.Booster(model_str=text[:size])
    with pytest.raises(LightGBMError, match="cut short"):
        quickwood.Booster(model_str=text + "\npandas_cat")


def test_a_later_format_is_refused():
    with pytest.raises(LightGBMError, match=r"v5.*upgrade"):
        quickwood.Booster(model_str=text_of(start="version=v5\n"))

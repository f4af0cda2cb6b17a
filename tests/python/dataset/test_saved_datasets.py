"""The saved form of a Dataset."""

import struct

import numpy as np
import pytest
from binned import MAGIC, Saved, build, every_storage, saved, with_checksum
from oracle import tree_text

import quickwood
from quickwood.basic import LightGBMError

pandas = pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def dataset():
    x, options = every_storage(2600)
    frame = pandas.DataFrame(x).add_prefix("цена, ")
    frame["цена, 4"] = pandas.Categorical([f"level {code:.0f}" for code in x[:, 4]])
    options["params"] |= {"linear_tree": True, "data_seed": 5, "num_threads": 2}
    y = np.nan_to_num(x[:, :45]).sum(axis=1)
    fields = {"weight": y**2, "init_score": y / 2, "group": [600, 0, 2000]}
    return build(frame, y, position=np.arange(2600) % 9, **fields, **options)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "set.bin").write_bytes(content)
        return quickwood.Dataset(tmp_path / "set.bin", **options).construct()

    return load


def test_everything_comes_back(dataset, load, device):
    content = saved(dataset)
    loaded = load(content)
    assert saved(loaded) == content
    params = {"verbose": -1, "num_leaves": 4, "device_type": device}
    ours, expected = (quickwood.train(params, rows, 2) for rows in (loaded, dataset))
    assert tree_text(ours) == tree_text(expected)
    assert "leaf_coeff" in tree_text(ours)


def test_only_what_shaped_the_bins_is_kept(dataset):
    form = Saved(saved(dataset))
    keys = {pair.split("=")[0] for pair in form.params.split()}
    assert {"linear_tree", "data_random_seed", "max_bin_by_feature"} <= keys
    assert not {"num_threads", "device_type", "verbosity"} & keys
    assert (form.version, form.n_rows, form.names[1]) == (2, 2600, "цена, 1")
    assert form.columns[4].levels[:3] == ["level 0", "level 1", "level 10"]


def test_other_parameters_or_bins_are_refused(dataset, load):
    with pytest.raises(LightGBMError, match="Cannot change max_bin"):
        load(saved(dataset), params={"max_bin": 7})
    x = np.arange(200.0).reshape(100, 2)
    with pytest.raises(LightGBMError, match="other bins than its reference"):
        load(saved(build(x)), reference=build(-x))


def test_damage_is_noticed(dataset, load):
    content = saved(dataset)
    places = np.random.default_rng(0).integers(len(MAGIC) + 8, len(content), 12)
    for place in [*places, len(content) - 1]:
        changed = bytearray(content)
        changed[place] ^= 1
        for damaged in changed, content[:place]:
            with pytest.raises(LightGBMError, match=r"set\.bin: The data is damaged"):
                load(damaged)
    with pytest.raises(LightGBMError, match="damaged"):
        load(content + b"\0")


def test_a_right_checksum_is_not_enough(load):
    content = saved(build(np.arange(100.0)[:, None] % 5))
    first_code = Saved(content).at
    for place, change in (first_code, b"\5"), (first_code + 1, b"\1"):
        changed = content[:place] + change + content[place + 1 :]
        with pytest.raises(LightGBMError, match="bad bins in rows"):
            load(with_checksum(changed))
    changed = content[: first_code - 8] + struct.pack("<q", 2**40) + content[first_code:]
    with pytest.raises(LightGBMError, match="ends before its rows"):
        load(with_checksum(changed))


def test_a_later_format_is_named(dataset, load):
    with pytest.raises(LightGBMError, match=r"format 3.*upgrade"):
        load(MAGIC + struct.pack("<q", 3) + saved(dataset)[len(MAGIC) + 8 :])


def test_lightgbms_files_are_recognised(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    theirs = lightgbm.Dataset(np.arange(200.0).reshape(100, 2), params={"verbose": -1})
    theirs.save_binary(tmp_path / "theirs.bin")
    with pytest.raises(LightGBMError, match=r"LightGBM's.*original data"):
        quickwood.Dataset(tmp_path / "theirs.bin").construct()

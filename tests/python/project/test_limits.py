"""Past each limit of docs/limits.md the refusal names its cause, with little memory to spare."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from api_support import fit, regression

import quickwood
from quickwood.basic import LightGBMError

ATTEMPTS = """
import json, os, resource, sys
import numpy as np, quickwood, scipy.sparse
sys.path.insert(0, sys.argv[1])
from api_support import QUIET, fit, regression
os.chdir(sys.argv[2])
x, y = regression(100)

def train(**params):
    return fit(x, y, 1, {"device_type": "cpu", **params})

def build(data):
    quickwood.Dataset(data, params={**QUIET, "device_type": "cpu"}).construct()

def load(before, after):
    quickwood.Booster(model_str=train(num_leaves=2).model_to_string().replace(before, after, 1))

def file(text, size_bytes=0):
    with open("input", "w") as stream:
        stream.write(text)
        stream.truncate(size_bytes or None)
    return "input"

def table(n_rows, n_columns):
    return np.broadcast_to(np.float32(1), (n_rows, n_columns))

def status_kb(key):
    return int(open("/proc/self/status").read().split(key + ":")[1].split()[0])

resource.setrlimit(resource.RLIMIT_AS, ((status_kb("VmSize") << 10) + (1 << 30),) * 2)
outcomes = {}
for attempt in sys.argv[3:]:
    before, message = status_kb("VmHWM"), "no error"
    try:
        eval(attempt)
    except (quickwood.basic.LightGBMError, ValueError) as error:
        message = str(error)
    outcomes[attempt] = message, (status_kb("VmHWM") - before) >> 10, train().num_trees()
print(json.dumps(outcomes))
"""

REFUSALS = {
    "build(table(2**44 + 1, 1))": "cannot have 17592186044417 rows",
    "build(table(2**40, 1))": r"\d+ bytes needed, \d+ available",
    "build(table(2, 2**31))": "2147483648 columns, and the limit is 2147483647",
    "build(scipy.sparse.csr_matrix((2, 10**7)))": r"10000000 columns need .*\d+ are available",
    "build(file('1 2000000000:1'))": "2000000000|memory",
    "build(file('1 5000000:1\\n0 3:1'))": "the index 5000000 in only 17 bytes",
    "train(max_bin=2**31)": "max_bin",
    "train(num_leaves=131073)": "num_leaves.*131072",
    "train(objective='multiclass', num_class=2**20 + 1)": "num_class.*1048576",
    "train(device_type='cuda', num_gpu=65)": "the most is 64",
    "train(forcedsplits_filename=file('[' * 257 + ']' * 257))": "256 levels of nesting",
    "train(forcedbins_filename=file('[' * 10**6))": "256 levels of nesting",
    "load('num_leaves=2', 'num_leaves=16777217')": "num_leaves.*16777216",
    "load('num_leaves=2', 'num_leaves=16777216')": "leaf_value",
    "load('num_class=1', 'num_class=1048577')": "num_class.*1048576",
}


def test_refusals_come_before_memory_is_taken(run_python, tmp_path):
    pytest.importorskip("scipy")
    outcomes = json.loads(
        run_python(ATTEMPTS, Path(__file__).parents[1] / "support", tmp_path, *REFUSALS)
    )
    for attempt, expected in REFUSALS.items():
        message, taken_mb, n_trees_afterwards = outcomes[attempt]
        assert re.search(expected, message), (attempt, message)
        assert (taken_mb < 20, n_trees_afterwards) == (True, 1), attempt


@pytest.mark.large
def test_a_line_past_the_limit_is_located(tmp_path):
    with (tmp_path / "rows.csv").open("wb") as file:
        file.writelines([b"1,2\n" * 20_000, b"1,", *[b"7" * 2**20] * 600, b"\n1,2\n"])
    with pytest.raises(LightGBMError, match=r"20001.*256 M"):
        quickwood.Dataset(tmp_path / "rows.csv").construct()


@pytest.mark.parametrize(
    "params",
    [{"max_bin": 2**31 - 1}, {"num_leaves": 131072}, {"bin_construct_sample_cnt": 2**31 - 1}],
)
def test_the_greatest_settings_cost_only_what_the_rows_need(params):
    x, y = regression(100)
    usual, greatest = (fit(x, y, 2, {"num_leaves": 31, **own}) for own in ({}, params))
    np.testing.assert_array_equal(greatest.predict(x), usual.predict(x))


def test_the_greatest_category_code():
    codes = np.repeat([[1], [2**28 - 1], [2**31 - 1]], [30, 30, 1], axis=0)
    model = fit(codes, codes[:, 0] == 2**28 - 1, 1, {"learning_rate": 1}, categorical_feature=[0])
    np.testing.assert_allclose(model.predict(codes[[0, 30, 60]]), [0, 1, 0], atol=1e-6)

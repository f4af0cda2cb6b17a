"""Dates, amounts, levels and rows of text files, and what a model keeps of them."""

import datetime as dt
import gzip
import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
from program import run

import quickwood
from quickwood.basic import LightGBMError

PARAMS = {"verbosity": -1, "num_threads": 1, "device_type": "cpu", "header": True}
PARAMS |= {"learning_rate": 1, "min_data": 1, "min_data_in_bin": 1, "min_data_per_group": 1}
PARAMS |= {"cat_smooth": 0, "cat_l2": 0}
OPTIONS = [f"{key}={value}" for key, value in PARAMS.items() if key != "header"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="rows.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def fit(text):
    """The model, after a trip through a saved Dataset and through its own text."""
    Path("rows.bin").unlink(missing_ok=True)
    quickwood.Dataset(write(text), params=PARAMS).save_binary("rows.bin")
    model = quickwood.train(PARAMS, quickwood.Dataset("rows.bin"), 1)
    return quickwood.Booster(model_str=model.model_to_string())


def column(values, delimiter="\t"):
    return f"y{delimiter}x\n" + "".join(f"{i}{delimiter}{v}\n" for i, v in enumerate(values)) * 3


def predict(model, text):
    return model.predict(write(text, "new.csv"), data_has_header=True).round(6).tolist()


def seconds(*fields):
    return dt.datetime(*fields, tzinfo=dt.timezone.utc).timestamp()


EARLY, LATE = seconds(2024, 2, 1), seconds(2024, 2, 29)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["2024-02-01", "2024-02-29"], [EARLY, LATE]),
        (["2024/2/1", "2024/02/29"], [EARLY, LATE]),
        (["01/02/2024", "29/02/2024"], [EARLY, LATE]),
        (["2/1/24", "2/29/24"], [EARLY, LATE]),
        (["01.02.2024", "29.2.2024"], [EARLY, LATE]),
        (["1-Feb-24", "Thursday, February 29th, 2024"], [EARLY, LATE]),
        (["2024-02", "Mar 2024"], [EARLY, seconds(2024, 3, 1)]),
        (["2024-02-01T01:30:00+01:30", "2024-02-29 00:00:00.25Z"], [EARLY, LATE + 0.25]),
        (["1969-12-31 23:59:59", "2/29/2024 12:05 AM"], [-1, LATE + 300]),
        (["20240201T000000", "20240229T013000+0130"], [EARLY, LATE]),
        (["Thu Feb  1 00:00:00 2024", "Wed Feb 28 16:00:00 PST 2024"], [EARLY, LATE]),
        (["Thu Feb 01 01:00:00 +0100 2024", "2024-02-29 02:00 CEST"], [EARLY, LATE]),
        (["2024年2月1日", "2024년 02월 29일 00:05"], [EARLY, LATE + 300]),
        (["Feb 1, 2024 at 12:00 a.m.", "Feb 29, 2024 at 1:00 p.m."], [EARLY, LATE + 46800]),
        (["-PT1H0.5S", "P2DT0H1M0S"], [-3600.5, 172860]),
        (["₹1,29,999", "₹12,34,56,789.5"], [129999, 123456789.5]),
        (["£950 per month", "£1,200.50 per month"], [950, 1200.5]),
        (["$9/hr", "$12.50/hr"], [9, 12.5]),
        (["9:30", "1:00:05 PM"], [34200, 46805]),
        (["-1 days +23:00:00", "2 days 00:00:01"], [-3600, 172801]),
        (["-$5", "$1,234.50"], [-5, 1234.5]),
        (["(R$ 5,25)", "R$ 1.234,50"], [-5.25, 1234.5]),
        (["5,5 €", "1 234,5\N{NO-BREAK SPACE}€"], [5.5, 1234.5]),
        (["USD 0.5", "USD 2.5M"], [0.5, 2.5e6]),
        (["0.7%", "12 %"], [0.007, 0.12]),
        (["1 year", "30 years"], [1, 30]),
        (["5-", "2.5kg"], [-5, 2.5]),
    ],
    ids=str,
)
def test_dates_and_amounts_are_numbers(texts, values):
    model = fit(column(texts))
    info = model.dump_model()["feature_infos"]["x"]
    assert [info["min_value"], info["max_value"]] == values
    assert predict(model, column(texts)) == [0, 1] * 3


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/02/2024", "02/03/2024"], "day or the month first"),
        (["13/02/2024", "14/02/2024", "02/13/2024"], "order of the other dates"),
        (["2024-01-01", "2024-01-02", "7"], "not a date"),
        (["$5", "$6", "free"], "not a number"),
        ([f"{i} {'kg' if i % 2 else 'lb'}" for i in range(200)], "other units"),
        ([*(f"{i}.5" for i in range(200)), *["unknown"] * 300], "stands among numbers"),
    ],
    ids=range(6),
)
def test_values_that_cannot_be_known_are_refused(texts, cause):
    with pytest.raises(LightGBMError, match=rf"column 2 \(x\).*{cause}"):
        fit(column(texts))


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "Small", ""],
        ["+", "-", "?"],
        ["None", "-", ""],
        ['"NA"', "NULL", "FR"],
        ["< 1 year", "2 years", "3 years"],
        ["3G", "12A", "SKU 1"],
        ["P1D", "PT", "PT5"],
    ],
    ids=str,
)
def test_words_are_levels(levels):
    assert predict(fit(column(levels)), column(levels)) == [0, 1, 2] * 3


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (["1,5", "900", "2.000"], "x\n2.000\n", [2]),
        (["1.5", "900", "2,000"], "x\tz\n2,000\t1\n", [2]),
        (["1.5", "900", "2,000"], "x;z\n1,500;1\n0,5;1\n", [0, 0]),
        (["13/01/2024", "01/02/2024"], "x\n01/02/2024\n", [1]),
        (["01/13/2024", "02/01/2024"], "x\n01/02/2024\n2024-02-01\n", [0, 1]),
        (["5 kg", "9 kg"], "x\n9\n", [1]),
        (["5", "9"], "x\n$9\n", [1]),
        (["1.5", "900"], "x;z\n2,000;1\n", "decimals or thousands"),
        (["5 kg", "9 kg"], "x\n9 lb\n", "unit"),
        (["5%", "9%"], "x\n9\n", "unit"),
        (["5", "9"], "x\n2024-01-01\n", "not a number"),
        (["2024-01-01", "2024-01-02"], "x\n20240101\n", "not a date"),
        (["5", "9"], "z\n9\n", "none of the columns"),
    ],
    ids=range(13),
)
def test_later_files_are_read_as_training_was(trained, later, expected):
    model = fit(column(trained))
    if isinstance(expected, list):
        assert predict(model, later) == expected
        return
    with pytest.raises(LightGBMError, match=expected):
        predict(model, later)


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        ("y,a,b\n0,1,1\n1,,\n", "a,b\n,\n1,1\n,\n", [1, 0, 1]),
        ("0,1,1\n1,,\n", ",\n1,1\nNA,NA\n", [1, 0, 1]),
        ("y,a\n0,1\n1,\n", 'a\n1\n\n""\n1\n', [0, 1, 1, 0]),
        ("0,#f00,x\n1,#0f0,x\n", "#f00,x\n#0f0,x\n#f00,x\n", [0, 1, 0]),
        ("0,1,1\n1,,\n", "#N/A,#N/A\n1,1\n", [1, 0]),
        ("0,0,1,2\n1,1,1,1\n", "0,1,2\n1,1.5,1\n", [0, 1]),
        ("0,1,2,3\n0,0.5,1,2\n1,1.5,1,1\n", "0,1,2,3\n7,2,1,1\n", [1]),
        ("y,a,b\n0,a,1\n1,c,1\n", "a,1\nc,1\n", [0, 1]),
        ("y,a,b\n0,1,1\n1,2,2\n", "a,b\n---,---\n2,2\n", [1]),
        ("y,a,b\n-,-,-\n0,1,1\n1,2,2\n", "2,2\n", [1]),
    ],
    ids=range(10),
)
def test_every_row_gets_one_prediction(trained, later, expected):
    run("train", write(trained), "num_iterations=1", *OPTIONS)
    lines = run("predict", "model.txt", write(later, "new.csv")).stdout.split()
    assert np.array(lines, float).round(6).tolist() == expected


ROWS = "y,x\n" + "".join(f"{i},{i}\n" for i in range(20))
PACKED = gzip.compress(ROWS.encode())


def as_tar(content):
    out, member = io.BytesIO(), tarfile.TarInfo("rows.csv")
    member.size = len(content)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        PACKED,
        gzip.compress(ROWS[:33].encode()) + gzip.compress(ROWS[33:].encode()),
        gzip.compress(ROWS.encode("utf-16")),
        gzip.compress(ROWS[:33].encode())
        + bytes(2**18)
        + gzip.compress(ROWS[33:].encode())
        + b"\0",
    ],
    ids=["plain", "two members", "UTF-16", "padded"],
)
def test_gzip_is_read(content):
    assert predict(fit(content), content) == list(range(20))


def test_a_gzipped_file_keeps_its_side_files():
    write("2\n" * 20, "rows.csv.weight")
    data = quickwood.Dataset(write(PACKED, "rows.csv.gz"), params=PARAMS).construct()
    assert data.get_weight().tolist() == [2] * 20


@pytest.mark.parametrize("n_rows", [2**16 - 2, 2**16 - 1, 2**17 + 4])
@pytest.mark.parametrize("n_lost_bytes", [1, 8, 9, 100])
def test_gzip_cut_short_around_the_end_of_a_block_is_refused(n_rows, n_lost_bytes):
    packed = gzip.compress(b"y,x\n" + (b"1,2\n0,3\n" * n_rows)[: 4 * n_rows])
    assert quickwood.Dataset(write(packed), params=PARAMS).construct().num_data() == n_rows
    with pytest.raises(LightGBMError, match="damaged or cut short"):
        quickwood.Dataset(write(packed[:-n_lost_bytes]), params=PARAMS).construct()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PACKED[:-3], "damaged or cut short"),
        (PACKED[:-6] + bytes([PACKED[-6] ^ 1]) + PACKED[-5:], "damaged or cut short"),
        (PACKED + b"\xff" + PACKED[1:], "damaged or cut short"),
        (as_tar(ROWS.encode()), "tar archive"),
        ("1,2 1:5 2:3\n1,3 1:4 2:1\n", "should be the label"),
        ('y,t\n1,a\n2,"b\n3,c\n4,d\n5,5"\n6,e\n', "line 3, .* closes on line 6"),
        ("0,1,2\n1,1,1\n0,2,1\n", "header=true or header=false"),
        (",a,b\n0,1,2\n1,3,4\n", "has no name"),
    ],
    ids=range(8),
)
def test_what_would_be_misread_is_refused(content, cause):
    params = {**PARAMS, "header": True if content[0] == "," else "auto"}
    with pytest.raises(LightGBMError, match=cause):
        quickwood.Dataset(write(content), params=params).construct()


@pytest.mark.parametrize("header", ["y\tat\tb\n", ""])
def test_times_are_not_libsvm_entries(header):
    write(header + "".join(f"{i}\t{i}:30\t{i}\n" for i in range(9)))
    run("train", "rows.csv", *["--header"] * bool(header), "num_iterations=1", *OPTIONS)
    assert "feature_infos=[1800:30600] [0:8]\n" in Path("model.txt").read_text()


def test_parquet_parts_are_read_in_natural_order():
    pd = pytest.importorskip("pandas")
    Path("parts").mkdir()
    for part in range(12):
        pd.DataFrame({"x": [float(part)]}).to_parquet(f"parts/part.{part}.parquet")
    assert fit(ROWS).predict("parts").round(6).tolist() == list(range(12))


def test_an_absent_file_of_forced_bins_is_an_error():
    params = {**PARAMS, "forcedbins_filename": "absent.json"}
    with pytest.raises((LightGBMError, OSError), match=r"absent\.json"):
        quickwood.Dataset(np.eye(3), np.arange(3), params=params).construct()


def test_one_machine_needs_no_list():
    params = {**PARAMS, "num_machines": 1, "machine_list_file": "absent.txt"}
    model = quickwood.train(params, quickwood.Dataset(np.eye(3), np.arange(3)), 1)
    assert model.predict(np.eye(3)).round(6).tolist() == [0, 1, 2]


def test_fields_may_name_a_files_columns():
    x, weights = np.arange(40.0), 1 + np.arange(40) % 3
    name = write("x,w,y\n" + "".join(f"{a},{w},{a * a}\n" for a, w in zip(x, weights, strict=True)))
    params = {key: value for key, value in PARAMS.items() if key != "header"} | {"num_leaves": 3}
    expected = quickwood.train(params, quickwood.Dataset(x[:, None], x * x, weight=weights), 2)
    dataset = quickwood.Dataset(name, "y", weight="w")
    for _ in range(2):
        valid = [dataset.create_valid(name, "y", weight="w")]
        model = quickwood.train(params, dataset, 2, valid)
        predictions = model.predict(name, data_has_header=True)
        np.testing.assert_array_equal(predictions, expected.predict(x[:, None]))
        error = np.average((predictions - x * x) ** 2, weights=weights)
        assert model.best_score["valid_0"]["l2"] == pytest.approx(error)


def test_a_model_continues_on_a_file_whose_label_is_named():
    name = write("x,y\n" + "".join(f"{i},{i % 5}\n" for i in range(40)))
    params = {**PARAMS, "num_leaves": 3}
    base = quickwood.train(params, quickwood.Dataset(name, "y"), 1)
    expected = quickwood.train(params, quickwood.Dataset(name, "y"), 2)
    del params["header"]
    model = quickwood.train(params, quickwood.Dataset(name, "y"), 1, init_model=base)
    assert predict(model, Path(name).read_text()) == predict(expected, Path(name).read_text())


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("72,Total", "sum"),
        ("72,", "sum"),
        ("6,Average:", "mean"),
        ("7,Total", None),
        ("6,a", None),
        ("71,a", None),
        ("7.3,Average\n6.1,Average", None),
    ],
)
def test_a_row_of_totals_is_not_trained_on(last, cause):
    text = "y,firm\n" + "".join(f"{i + 0.5},{'ab'[i % 2]}\n" for i in range(12)) + last + "\n"
    if cause is None:
        data = quickwood.Dataset(write(text), params=PARAMS).construct()
        assert data.num_data() == text.count("\n") - 1
        return
    with pytest.raises(LightGBMError, match=f"line 14: this is a row of totals.* {cause} "):
        fit(text)

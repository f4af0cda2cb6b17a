"""Files as people save them must give what a clean file gives, or say what is wrong and where."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from program import run, trees_in

import quickwood

N = 120
NAMES = ["late", "hour", "city", "distance", "wind"]
CITIES = ["Zürich", "New York", "Paris, TX", 'The "Hub"', "two\nlines"]
SMALL = ["--num-iterations", 3, "--min-data", 3, "--min-data-per-group", 3, "--cat-smooth", 1]
SMALL += ["--num-leaves", 8]
PARAMS = {"num_leaves": 8, "min_data": 3, "min_data_per_group": 3, "cat_smooth": 1, "verbosity": -1}


def make_rows():
    rng = np.random.default_rng(0)
    hour, city = rng.normal(size=N) * 5, rng.integers(5, size=N)
    distance, wind = rng.uniform(100, 30000, N), rng.integers(9, size=N)
    late = hour / 3 + 2 * (city % 2) + distance / 1e4 + (wind == 0) * 3 > 2.5
    return [
        [
            str(int(late[i])),
            f"{hour[i]:.2f}",
            CITIES[city[i]],
            f"{distance[i]:.1f}",
            str(wind[i] or ""),
        ]
        for i in range(N)
    ]


ROWS = make_rows()


def spell(rows=ROWS, names=NAMES, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([names] * bool(names) + rows)
    return text.getvalue()


def changed(columns, change):
    return [[change(cell) if i in columns else cell for i, cell in enumerate(row)] for row in ROWS]


def with_cell(row, column, text):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = text
    return rows


def line_of(row):
    return 2 + row + sum(cells[2].count("\n") for cells in ROWS[:row])


def grouped(thousands, mark):
    return changed({1, 3}, lambda c: f"{float(c):,}".translate({44: thousands, 46: mark}))


CLEAN = spell()
HALVES = spell(ROWS[:50]), spell(ROWS[50:], None)
SAME = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": spell(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", HALVES[0]) + HALVES[1],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": HALVES[0].replace("\n", "\r\n") + HALVES[1],
    "no last line end": CLEAN.rstrip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "blank lines": "\n" + "\n  \n".join(HALVES) + "\n\n",
    "rows of delimiters": ",,,,\n".join(HALVES) + ",,,,\n",
    "tabs": spell(delimiter="\t"),
    "bars": spell(delimiter="|"),
    "semicolons": spell(delimiter=";"),
    "decimal commas": spell(grouped("", ","), delimiter=";"),
    "decimal commas in quotes": spell(grouped("", ",")),
    "thousands commas": spell(grouped(",", ".")),
    "thousands points": spell(grouped(".", ","), delimiter=";"),
    "thousands spaces": spell(grouped("\N{NO-BREAK SPACE}", ","), delimiter="\t"),
    "all in quotes": spell(quoting=csv.QUOTE_ALL),
    "spaces": spell(changed(range(5), " {} ".format), [f"{name} " for name in NAMES]),
    "spaces before quotes": spell(quoting=csv.QUOTE_ALL)
    .replace('","', '", "')
    .replace(' ", "', '","'),
    "a last delimiter": spell([[*row, ""] for row in ROWS], [*NAMES, ""]),
    "a last delimiter in rows only": spell([[*row, ""] for row in ROWS]),
    "title": "Flights in 2013\n\n" + CLEAN,
    "a title as wide as the table": "Flights, from, New York, in, 2013\n\n" + CLEAN,
    "padded title": "Flights,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-01-02\nRows,120\n\n" + CLEAN,
    "comments": "# made by a script\n# " + CLEAN,
    "code fence": "```csv\n" + CLEAN + "```\n",
    "sep line": "sep=;\n" + spell(delimiter=";"),
    "exponents": spell(changed({1, 3}, lambda cell: f"{float(cell):E}")),
    "typographic minus": spell(changed({1}, lambda cell: cell.replace("-", "\N{MINUS SIGN}"))),
    "brackets": spell(changed({1}, lambda cell: re.sub("-(.*)", r"(\1)", cell))),
    "units": spell(changed({3}, "{} km".format)),
    "true and false": spell(changed({0}, lambda cell: ["FALSE", "True"][int(cell)])),
    "yes and no": spell(changed({0}, lambda cell: ["no", "Yes"][int(cell)])),
    **{
        f"missing as {word}": spell(changed({4}, lambda cell, word=word: cell or word))
        for word in ("NA", "NaN", "null", "None", "n/a", "#N/A", "?", "-", r"\N", "#DIV/0!")
    },
}
LOOKS_WRONG = {
    "a word": (
        spell(with_cell(70, 1, "about 5")),
        rf'line {line_of(70)}, column 2 \(hour\): "about 5" is not a number',
    ),
    "a percentage": (
        spell(with_cell(3, 3, "12%")),
        rf"line {line_of(3)}, column 4 .* not a plain number",
    ),
    "a bracket": (spell(with_cell(0, 1, "(5")), "line 2, column 2 .* not a number"),
    "two marks": (spell(with_cell(9, 1, "1,5")), rf"line {line_of(9)}, column 2 .* decimal mark"),
    "1,234": ("late;a\n1;1,234\n0;5\n", r"line 2, column 2 \(a\).* decimal_mark=point"),
    "1.234": ("late;a\n1;5\n0;1.234\n", r"line 3, column 2 \(a\).* decimal_mark=point"),
    "no label": (spell(with_cell(8, 0, "")), rf"line {line_of(8)}, column 1 .* label is missing"),
    "labels of text": (
        spell(changed({0}, lambda _: "cat")),
        'line 2, column 1 .* every label is "cat"',
    ),
    "a short row": (
        HALVES[0] + "1,2\n" + HALVES[1],
        rf"line {line_of(50)}: 2 fields, but the table has 5",
    ),
    "a long row": (CLEAN + "1,2,Paris,4,5,6\n", rf"line {line_of(N)}: 6 fields"),
    "an open quote": (
        CLEAN + '1,2,"Paris,4,5\n',
        rf"line {line_of(N)}: a quote is opened and never closed",
    ),
    "text after a quote": (
        CLEAN + '1,2,"Pa"ris,4,5\n',
        rf"line {line_of(N)}, column 3 .* closing quote",
    ),
    "two headers": (HALVES[0] + CLEAN, rf'line {line_of(50)}, column 1 .* "late" is not a number'),
    "units": (spell([["", "h", "", "km", "m/s"], *ROWS]), "line 2: .* row of units"),
    "a short header": (spell(names=NAMES[:4]), "line 1: .* 4 names, but the rows have 5"),
    "another label": (spell(names=["y", *NAMES[1:]]), 'no column "late".* Its columns are y, hour'),
    "only a header": (spell([]), "no rows"),
    "nothing": (" \n", "is empty"),
    "gzip": (b"\x1f\x8b\x08\x00", "gzip"),
    "a spreadsheet": (b"PK\x03\x04", "save it as CSV"),
    "half a character": (CLEAN.encode("utf-16")[:-1], "UTF-16LE, but is damaged"),
    "LightGBM's own": (b"______LightGBM_Binary_File_Token______\n\0\0", "LightGBM"),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="rows.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def train(content, *options, **variables):
    done = run("train", write(content), "--label", "late", *SMALL, *options, **variables)
    return trees_in(Path("model.txt").read_text()), done.stderr


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The model, its trees and its predictions for the clean file."""
    folder = tmp_path_factory.mktemp("clean")
    data, model = write(CLEAN, folder / "rows.csv"), folder / "model.txt"
    assert "warning" not in run("train", data, *SMALL, "-o", model).stderr
    return model, trees_in(model.read_text()), run("predict", model, data).stdout


def test_the_clean_file_gives_the_model_of_its_frame(clean):
    frame = pytest.importorskip("pandas").read_csv(io.StringIO(CLEAN), dtype={"city": "category"})
    label = frame.pop("late")
    booster = quickwood.train(PARAMS, quickwood.Dataset(frame, label), 3)
    assert booster.feature_importance().all()
    assert trees_in(booster.model_to_string()) == clean[1]
    assert quickwood.Booster(model_file=clean[0]).predict(frame).tolist() == [
        float(line) for line in clean[2].split()
    ]


@pytest.mark.parametrize("form", SAME)
def test_the_same_table_in_another_form(form, clean):
    options = ["--objective", "regression", "--num-threads", 3]
    assert train(SAME[form], *options, QUICKWOOD_CHUNK_BYTES=97)[0] == clean[1]
    predictions = run("predict", clean[0], "rows.csv").stdout.splitlines(keepends=True)
    if form == "rows of delimiters":  # which have no label to train on, but get a prediction
        assert predictions.pop() == predictions.pop(50)
    assert "".join(predictions) == clean[2]


@pytest.mark.parametrize("size", [1, 2, 13, 64])
def test_chunks_may_begin_anywhere(size, clean):
    assert train(SAME["CRLF"], "--num-threads", 2, QUICKWOOD_CHUNK_BYTES=size)[0] == clean[1]


@pytest.mark.parametrize("fault", LOOKS_WRONG)
def test_what_is_wrong_is_located(fault):
    content, expected = LOOKS_WRONG[fault]
    done = run("train", write(content), "--label", "late", status=1, QUICKWOOD_CHUNK_BYTES=200)
    assert re.search(expected, done.stderr), done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["rows.csv"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (SAME["title"], 'line 3: the table starts here; "Flights in 2013"'),
        (spell(names=["late", "2019", "city", "distance", "wind"]), "though it has numbers"),
        (SAME["Windows-1252"], 'read as Windows-1252: "Zürich"'),
        (SAME["missing as #DIV/0!"], "spreadsheet's error"),
        (spell(with_cell(5, 2, "new york.")), "spelt almost alike"),
        (spell(with_cell(5, 2, "17")), '"17" is a number, but the column is mostly text'),
        (spell([[i, *row] for i, row in enumerate(ROWS)], ["", *NAMES]), "row names"),
    ],
    ids=range(7),
)
def test_what_may_be_a_mistake_gets_a_warning(content, expected):
    assert expected in train(content)[1]


@pytest.mark.parametrize(("mark", "greatest"), [("point", "1234"), ("comma", "5")])
def test_decimal_mark_settles_what_is_ambiguous(mark, greatest):
    run("train", write("y;a\n" + "1;1,234\n0;5\n" * 30), "--decimal-mark", mark)
    assert f":{greatest}]\n" in Path("model.txt").read_text()


def test_what_only_late_rows_show(monkeypatch):
    """The first 100,000 cells leave a column's kind, a decimal mark and the last column open."""
    n = 30_000
    write("0;;1;\n" * n + "1;far;2,5;7\n" * 50)
    run("train", "rows.csv", "--num-iterations", 1, "--min-data-per-group", 1)
    assert "feature_infos=-1:0 [1:2.5] [7:7]\n" in Path("model.txt").read_text()


# ---- Predicting ---------------------------------------------------------------------------------


def test_columns_are_matched_by_name(clean):
    rows = [[row[4], "x", row[3], row[2], row[1]] for row in ROWS]
    write(spell(rows, ["WIND", "note", "Distance", "city", "hour"]))
    assert run("predict", clean[0], "rows.csv").stdout == clean[2]


@pytest.mark.parametrize("first", [0, 1])
def test_without_a_header_the_width_tells_if_there_are_labels(first, clean):
    assert (
        run("predict", clean[0], "-", stdin=spell([r[first:] for r in ROWS], None)).stdout
        == clean[2]
    )


def test_a_column_that_is_not_there(clean):
    write(spell([row[:4] for row in ROWS], NAMES[:4]))
    assert 'no feature "wind"' in run("predict", clean[0], "rows.csv", status=1).stderr
    assert '"wind"' in run("predict", clean[0], "rows.csv", "header=true", status=1).stderr
    lenient = run("predict", clean[0], "rows.csv", "predict_disable_shape_check=true")
    assert "read as 0" in lenient.stderr
    assert (
        lenient.stdout == run("predict", clean[0], write(spell(changed({4}, lambda _: "0")))).stdout
    )
    write(spell([row[:3] for row in ROWS], None))
    assert "number of features in data" in run("predict", clean[0], "rows.csv", status=1).stderr


def test_an_unseen_level_counts_as_missing(clean):
    unseen = run("predict", clean[0], write(spell(changed({2}, lambda _: "Oslo"))))
    assert 'line 2, column 3 (city): "Oslo" is not a category' in unseen.stderr
    assert (
        unseen.stdout == run("predict", clean[0], write(spell(changed({2}, lambda _: "")))).stdout
    )


def test_a_row_without_values_is_never_dropped_in_silence(clean):
    write(SAME["rows of delimiters"])
    assert len(run("predict", clean[0], "rows.csv").stdout.split()) == N + 2
    assert len(run("predict", clean[0], "rows.csv", "header=true").stdout.split()) == N + 2


def test_a_row_of_dashes_under_the_header_is_pointed_out(clean):
    write(spell([["-", "-", "", "-", "-"], *ROWS]))
    assert "line 2: these dashes" in run("predict", clean[0], "rows.csv", status=1).stderr


def test_a_title_may_stand_above_rows_without_a_header(clean):
    done = run("predict", clean[0], write("Flights,,,,\n,,,,\n" + spell(names=None)))
    assert done.stdout == clean[2]


def test_an_empty_last_column_does_not_shift_the_others(clean):
    rows = changed({4}, lambda _: "")
    expected = run("predict", clean[0], write(spell(rows))).stdout
    write(spell(rows, None))
    assert "whether the file has labels" in run("predict", clean[0], "rows.csv", status=1).stderr
    assert run("predict", clean[0], "rows.csv", "--label", 0).stdout == expected


def test_levels_that_are_numbers_match_by_value():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"code": pd.Categorical([30, 10, 20] * 40)})
    booster = quickwood.train(PARAMS, quickwood.Dataset(frame, [3, 1, 2] * 40), 3)
    booster.save_model("model.txt")
    found = run("predict", "model.txt", write("code\n30.0\n10\n2e1\n")).stdout
    assert [float(line) for line in found.split()] == booster.predict(frame[:3]).tolist()
    assert len(set(found.split())) == 3


# ---- LightGBM's columns, side files and LibSVM --------------------------------------------------

X = np.random.default_rng(1).normal(size=(600, 4)) * (np.arange(2400).reshape(600, 4) % 5 > 0)
Y = np.digitize(X[:, 0] + X[:, 1] * X[:, 3], [0, 1])


def model_of(data, params=(), **fields):
    params = {**PARAMS, **dict(params)}
    return trees_in(quickwood.train(params, quickwood.Dataset(data, **fields), 3).model_to_string())


def as_libsvm(prefix=lambda row: ""):
    return "".join(
        f"{Y[row]} {prefix(row)}"
        + " ".join(f"{i}:{v}" for i, v in enumerate(X[row]) if v)
        + " # a:1\n"
        for row in range(len(X))
    )


@pytest.mark.parametrize("n_sampled", [100, 400, 600])
@pytest.mark.parametrize("delimiter", [",", "\t", "  ", None])
def test_a_file_gives_the_model_of_its_numbers(delimiter, n_sampled, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_CHUNK_BYTES", "700")
    if delimiter:
        np.savetxt("rows.csv", np.c_[Y, X], delimiter=delimiter)
    else:
        write(as_libsvm())
    params = {"bin_construct_sample_cnt": n_sampled, "seed": 4, "num_threads": 2}
    assert model_of("rows.csv", params) == model_of(X, params, label=Y)


@pytest.mark.parametrize(
    "columns",
    [
        {"label": 2, "weight": 0, "group": 3, "ignore_column": 4},
        {"label": "name:y", "weight": "name:w", "query": "name:q", "ignore_column": "name:id"},
    ],
)
def test_column_options(columns):
    weights, sizes = np.arange(600) % 4 + 1, [100, 200, 300]
    queries = np.repeat(["q7", "q2", "q5"], sizes)
    rows = [
        [weights[i], X[i, 0], Y[i], X[i, 1], queries[i], f"id {i}", X[i, 3]] for i in range(600)
    ]
    write(spell(rows, ["w", "a", "y", "b", "q", "id", "c"]))
    zero = np.zeros(600)
    ranking = {"objective": "lambdarank"}
    assert model_of("rows.csv", {**ranking, **columns, "header": True}) == model_of(
        np.c_[zero, X[:, :2], zero, zero, X[:, 3]],
        ranking,
        label=Y,
        weight=weights,
        group=sizes,
        feature_name=["w", "a", "b", "q", "id", "c"],
    )


def test_side_files_and_query_ids():
    write(as_libsvm())
    weights, positions = np.arange(600) % 4 + 0.5, np.arange(600) % 3
    write(
        "".join(f"{w}\r\n".replace(".", ",") for w in weights).encode("utf-8-sig"),
        "rows.csv.weight",
    )
    write("".join(f"slot {p}\n" for p in positions), "rows.csv.position")
    write("200\n200\n200\n", "rows.csv.query")
    np.savetxt("rows.csv.init", X[:, 2])
    ranking = {"objective": "lambdarank"}
    fields = {"weight": weights, "position": positions, "init_score": X[:, 2], "group": [200] * 3}
    expected = model_of(X, ranking, label=Y, **fields)
    assert model_of("rows.csv", ranking) == expected
    Path("rows.csv.query").unlink()
    write(as_libsvm(lambda row: f"qid:{row // 200} "))
    assert model_of("rows.csv", ranking) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("rows.csv.weight", "1\n" * 599, "rows.csv.weight has 599 rows, but rows.csv has 600"),
        ("rows.csv.weight", "1\n" * 599 + "NA\n", "rows.csv.weight, line 600: a value is missing"),
        ("rows.csv.query", "300\n200\n", "Sum of query counts in rows.csv.query is 500"),
        ("rows.csv", "1 0:1\n0 0:2 1=3\n", 'line 2: "1=3" should be index:value'),
        ("rows.csv", "1 0:1\n0 -1:2\n", 'line 2: "-1:2" should be index:value'),
        ("rows.csv", "1 qid:1 0:1\n0 0:2\n", "line 2: this row has no qid"),
        ("rows.csv", "y,a\n1,2\n3,4\n", "line 1: this looks like a header. Give header=true"),
    ],
    ids=range(7),
)
def test_errors_in_lightgbms_form(name, content, expected):
    write(as_libsvm())
    write(content, name)
    assert expected in run("data=rows.csv", status=1).stderr

"""Files and their names, which each system treats in its own way. These run on all of them."""

import gzip
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from program import PROGRAM, run

import quickwood

PARAMS = {"num_leaves": 4, "verbose": -1}
ROWS = [f"{i % 5 + i // 40},{i},{('é', 'red', '€ 5')[i % 3]}" for i in range(120)]
TEXT = "\n".join(["y,größe,colour", *ROWS, ""])
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="is about Windows")


def trained(rounds=2):
    x = np.arange(100.0).reshape(-1, 1)
    return quickwood.train(PARAMS, quickwood.Dataset(x, x[:, 0] % 50), rounds)


def model_of(path):
    return quickwood.train(PARAMS, quickwood.Dataset(path, params={"header": True}), 3)


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.csv").write_bytes(TEXT.encode())
    return tmp_path / "rows.csv"


@pytest.mark.parametrize(
    "name", ["two words", "Größe données", "模型 🌲", "/".join(["x" * 90] * 3)]
)
def test_any_folder_serves_python_and_the_program(tmp_path, rows, name):
    folder = tmp_path / name
    # Only with this prefix does Python itself take a long path on every Windows.
    seen = type(folder)(f"\\\\?\\{folder}") if sys.platform == "win32" else folder
    seen.mkdir(parents=True)
    data, model = f"{name[:9]}.csv", f"{name[:9]}.txt"
    (seen / data).write_bytes(rows.read_bytes())
    expected = model_of(rows)

    model_of(folder / data).save_model(folder / model)
    assert (seen / model).read_bytes() == expected.model_to_string().encode()
    quickwood.Dataset(folder / data, params={"header": True}).save_binary(folder / "rows.bin")
    assert quickwood.Dataset(folder / "rows.bin").construct().num_data() == len(ROWS)

    told = run("train", folder / data, "-o", folder / model, "--num-leaves", 4, "num_iterations=3")
    assert str(folder / model) in told.stderr
    printed = run("predict", folder / model, folder / data).stdout.split()
    assert np.array_equal(np.array(printed, float), expected.predict(rows, header=True))
    assert sorted(os.listdir(seen)) == sorted([data, model, "rows.bin"])


@pytest.mark.parametrize("packing", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"]
)
def test_crlf_in_any_encoding_reads_as_plain_text(tmp_path, rows, encoding, packing):
    (tmp_path / "crlf.csv").write_bytes(packing(TEXT.replace("\n", "\r\n").encode(encoding)))
    assert model_of(tmp_path / "crlf.csv").model_to_string() == model_of(rows).model_to_string()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_characters_survive_the_ends_of_blocks(tmp_path, encoding):
    for shift in ("", "x"):
        name = shift + "🌲" * 40000
        (tmp_path / "wide.csv").write_bytes(f"y,{name}\n1,2\n3,4\n".encode(encoding))
        data = quickwood.Dataset(tmp_path / "wide.csv", params={"header": True, "verbose": -1})
        assert data.construct().get_feature_name() == [name]


@pytest.mark.parametrize(
    ("encoding", "end"),
    [
        ("utf-16", b"a"),
        ("utf-16", b"\x3c\xd8"),
        ("utf-16", b"\x3c\xd8a\0"),
        ("utf-16", b"\x32\xdf"),
        ("utf-32", b"\0\0\x11\0"),
        ("utf-32", b"\x3c\xd8\0\0\x32\xdf\0\0"),
    ],
)
def test_broken_unicode_is_refused(tmp_path, encoding, end):
    (tmp_path / "cut.csv").write_bytes(TEXT.encode(encoding) + end)
    with pytest.raises(quickwood.basic.LightGBMError, match="damaged or cut short"):
        model_of(tmp_path / "cut.csv")


def test_a_model_and_a_config_file_with_crlf_load(tmp_path, rows):
    model = model_of(rows)
    text = model.model_to_string()
    (tmp_path / "crlf.txt").write_bytes(text.replace("\n", "\r\n").encode())
    loaded = quickwood.Booster(model_file=tmp_path / "crlf.txt")
    assert np.array_equal(loaded.predict(rows, header=True), model.predict(rows, header=True))

    lines = [f"data = {rows}", "header = true", f"output_model = {tmp_path / 'new.txt'}"]
    (tmp_path / "job.conf").write_bytes("\r\n".join([*lines, "num_trees = 3", ""]).encode())
    run(f"config={tmp_path / 'job.conf'}")
    assert quickwood.Booster(model_file=tmp_path / "new.txt").num_trees() == 3


def test_the_standard_streams_pass_bytes_unchanged(tmp_path, rows):
    model_of(rows).save_model(tmp_path / "model.txt")
    run("predict", tmp_path / "model.txt", rows, "-o", tmp_path / "expected")
    command = [PROGRAM, "predict", tmp_path / "model.txt", "-"]
    piped = subprocess.run(command, input=gzip.compress(rows.read_bytes()), capture_output=True)
    with rows.open("rb") as source, (tmp_path / "redirected").open("wb") as sink:
        subprocess.run(command, stdin=source, stdout=sink, check=True)
    assert piped.stdout.count(b"\n") == len(ROWS) and b"\r" not in piped.stdout
    assert piped.stdout == (tmp_path / "expected").read_bytes()
    assert piped.stdout == (tmp_path / "redirected").read_bytes()
    assert run("predict", tmp_path / "model.txt", rows, "-o", os.devnull).stdout == ""


def test_saving_replaces_a_model_that_was_just_loaded(tmp_path):
    path = tmp_path / "model.txt"
    trained(5).save_model(path)
    loaded = quickwood.Booster(model_file=path)
    loaded.save_model(path, num_iteration=2)
    assert quickwood.Booster(model_file=path).num_trees() == 2
    assert os.listdir(tmp_path) == ["model.txt"]


def test_saving_outwaits_a_reader(tmp_path):
    path = tmp_path / "model.txt"
    trained(5).save_model(path)
    shorter = trained(2)
    with path.open("rb") as reader:
        closer = threading.Timer(0.1, reader.close)
        closer.start()
        shorter.save_model(path)
        closer.join()
    assert quickwood.Booster(model_file=path).num_trees() == 2


@on_windows
def test_a_model_that_stays_open_is_kept_and_the_error_says_why(tmp_path):
    path = tmp_path / "model.txt"
    trained(5).save_model(path)
    with path.open("rb"), pytest.raises(quickwood.basic.LightGBMError, match="has it open"):
        trained(2).save_model(path)
    assert quickwood.Booster(model_file=path).num_trees() == 5
    assert os.listdir(tmp_path) == ["model.txt"]


def test_the_program_knows_an_input_by_another_name(tmp_path, rows):
    os.link(rows, tmp_path / "linked.csv")
    assert "which is an input" in run("train", rows, "-o", tmp_path / "linked.csv", status=2).stderr
    assert rows.read_bytes() == TEXT.encode()


def test_failures_name_the_path_and_the_reason(tmp_path):
    error = quickwood.basic.LightGBMError
    with pytest.raises(error, match=r"größe\.txt: No such file or directory"):
        trained().save_model(tmp_path / "missing" / "größe.txt")
    with pytest.raises(error, match="it is a folder"):
        trained().save_model(tmp_path)
    with pytest.raises(error, match="it is a folder"):
        quickwood.Booster(model_file=tmp_path)


def test_an_output_that_is_not_utf8_gets_escapes(tmp_path, run_python):
    """Windows gives a pipe such an encoding. The tests' own UTF-8 mode would hide that."""
    lines = [f"{i % 2},{('red', 'Red', 'tan')[i % 3]}" for i in range(120)]  # worth a warning
    (tmp_path / "rows.csv").write_bytes("\n".join(["y,Łęg", *lines]).encode())
    code = """
        import sys, quickwood, quickwood.__main__ as command
        data = quickwood.Dataset(sys.argv[1], params={"header": True})
        watch = {"valid_sets": [data], "valid_names": ["\\u6a21"]}
        quickwood.train({}, data, 1, callbacks=[quickwood.log_evaluation()], **watch)
        command.library_path, sys.argv[1] = lambda: "\\u578b", "info"
        command.main()
    """
    said = run_python(code, tmp_path / "rows.csv", PYTHONIOENCODING="cp1252", PYTHONUTF8=0)
    assert r"\u0141\u0119g" in said and r"\u6a21's l2" in said and r"Library: \u578b" in said

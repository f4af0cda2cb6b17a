"""examples/train.c and the adapter, against an installed library."""

import ctypes
import re


def test_the_example_builds_with_pkg_config_and_learns(run, root, tmp_path):
    run("cmake", "--install", root / "build/dev", "--prefix", tmp_path)
    (package,) = tmp_path.glob("**/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "quickwood", PKG_CONFIG_PATH=package).split()
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("cc", *strict, root / "examples/train.c", *flags, "-o", "train", cwd=tmp_path)
    printed = run(tmp_path / "train", cwd=tmp_path, LD_LIBRARY_PATH=package.parent)
    assert float(printed.removeprefix("accuracy: ")) > 0.98

    adapter = ctypes.CDLL(package.parent / "lib_lightgbm.so")
    n_rounds, booster = ctypes.c_int(), ctypes.c_void_p()
    path = bytes(tmp_path / "model.txt")
    assert not adapter.LGBM_BoosterCreateFromModelfile(
        path, *map(ctypes.byref, (n_rounds, booster))
    )
    assert n_rounds.value == 50


def test_the_snippets_of_the_manual_run(run, root, tmp_path):
    snippets = re.findall(r"```c\n(.*?)```", (root / "docs/c-api.md").read_text(), re.DOTALL)
    start = (root / "examples/train.c").read_text().split("int main")[0]
    (tmp_path / "tour.c").write_text(f"{start}int main(void) {{ {''.join(snippets)} }}")
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text(
            "y,a,b\n" + "".join(f"{i // 50},{i},{i % 7}\n" for i in range(100))
        )
    build = root / "build/dev"
    run("cc", "tour.c", f"-I{root}/include", f"-L{build}", "-lquickwood", cwd=tmp_path)
    run(tmp_path / "a.out", cwd=tmp_path, LD_LIBRARY_PATH=build)
    assert len((tmp_path / "shap.tsv").read_text().split()) == 100 * 3

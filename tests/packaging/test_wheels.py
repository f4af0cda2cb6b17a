"""What the Linux wheels hold, what they need, and that both give the same results."""

import platform
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

PROCESSORS = ("x86_64", "aarch64")
FROM_GLIBC = re.compile(r"lib(c|m|dl|pthread)\.so\.\d|ld-linux.*")


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_wheel_is_small_and_needs_only_an_old_glibc(run, wheels, packages, processor):
    wheel = wheels[f"linux-{processor}"]
    assert wheel.stat().st_size <= 10_000_000
    assert "-py3-none-" in wheel.name and f"manylinux_2_17_{processor}" in wheel.name
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "manylinux_2_17_{processor}"' in report

    assert not list(packages[f"linux-{processor}"].parent.glob("*.libs/*")), "a library was bundled"
    for name in ("libquickwood.so", "lib_lightgbm.so", "bin/quickwood"):
        needed = re.findall(
            r"NEEDED.*\[(.*)\]", run("readelf", "-d", packages[f"linux-{processor}"] / name)
        )
        assert needed and all(n == "libquickwood.so" or FROM_GLIBC.fullmatch(n) for n in needed)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_wheel_keeps_zlib_to_itself_and_carries_its_licence(run, packages, processor):
    package = packages[f"linux-{processor}"]
    assert b"incorrect data check" in (package / "libquickwood.so").read_bytes()
    assert "inflate" not in run("readelf", "--dyn-syms", "--wide", package / "libquickwood.so")
    (licence,) = package.parent.glob("*.dist-info/licenses/**/zlib.txt")
    assert "Mark Adler" in licence.read_text()


@pytest.mark.release
def test_the_metadata_is_fit_for_pypi(run, root, wheels):
    files = list(root.glob("dist/*"))
    assert len(files) == len(wheels) + 1
    run(sys.executable, "-m", "twine", "check", "--strict", *files)


@pytest.mark.release
@pytest.mark.parametrize(
    ("requirement", "folder", "release"),
    [
        ("nvidia-cuda-nvcc-cu12==12.0.*", "cuda_nvcc", "12.0"),
        ("nvidia-cuda-nvcc==13.0.*", "cu13", "13.0"),
    ],
)
def test_old_and_new_drivers_assemble_the_shipped_ptx(
    run, root, packages, fetch, tmp_path, requirement, folder, release
):
    """A new assembler holds hints to the PTX's label, where an old one passes them over."""
    ptxas = fetch(requirement) / "nvidia" / folder / "bin/ptxas"
    assert f"release {release}" in run(ptxas, "--version")
    library = (packages["linux-x86_64"] / "libquickwood.so").read_bytes()
    images = re.findall(rb"(\.version 7\.0\n\.target (sm_\d+)[^\0]*)", library)
    assert len(images) == 2 * len(list(root.glob("src/backend/cuda/kernels/**/*.cu")))

    def assemble(number):
        text, target = images[number]
        source = tmp_path / f"{number}.ptx"
        source.write_bytes(text)
        architecture = target.decode() if release == "12.0" else "sm_90"
        run(ptxas, f"-arch={architecture}", "-O1", source, "-o", source.with_suffix(".cubin"))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(assemble, range(len(images))))


@pytest.mark.release
def test_cuda_13_compiles_the_kernels(run, root, fetch, tmp_path):
    nvrtc = fetch("nvidia-cuda-nvrtc==13.0.*") / "nvidia/cu13/lib"
    command = [root / "tools/build_kernels.py", "--archs", "75", "--output", tmp_path / "images.c"]
    run(sys.executable, *command, "--images", tmp_path, QUICKWOOD_NVRTC=nvrtc)
    assert b"release 13.0" in (tmp_path / "histogram_75.cubin").read_bytes()


@pytest.mark.parametrize(
    "params",
    [
        "objective=binary bagging_fraction=0.7 bagging_freq=1 feature_fraction=0.8",
        "objective=multiclass num_class=3 data_sample_strategy=goss max_bin=600",
        "objective=tweedie linear_tree=true path_smooth=1",
        "objective=quantile alpha=0.5 boost_from_average=false boosting=dart extra_trees=true",
        "objective=huber monotone_constraints=0,1,0,0,0,0,0,0 feature_fraction_bynode=0.7",
        "objective=lambdarank use_quantized_grad=true",
    ],
    ids=lambda params: params.split()[0],
)
def test_both_processors_give_the_same_trees_and_predictions(run, packages, tmp_path, params):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6000, 8))
    x[:, 0] = rng.integers(0, 30, len(x))
    y = np.digitize(x[:, 0] % 3 + x[:, 1] + x[:, 2] * x[:, 3], [0.5, 1.5])
    y = y > 0 if "objective=binary" in params else y
    x[rng.random(x.shape) < 0.05] = np.nan
    np.savetxt(tmp_path / "rows.csv", np.column_stack([y, x]), delimiter=",", fmt="%.9g")
    (tmp_path / "rows.csv.query").write_text("20\n" * 300)

    results = []
    for processor in PROCESSORS:
        emulation = [f"qemu-{processor}", "-L", f"/usr/{processor}-linux-gnu"]
        program = [
            *emulation * (processor != platform.machine()),
            packages[f"linux-{processor}"] / "bin/quickwood",
        ]
        common = ["data=rows.csv", "device_type=cpu", "num_threads=2"]
        training = ["num_iterations=15", "categorical_feature=0", *params.split()]
        run(*program, "task=train", *common, *training, "output_model=model", cwd=tmp_path)
        run(
            *program,
            "task=predict",
            *common,
            "input_model=model",
            "output_result=out",
            cwd=tmp_path,
        )
        results.append([(tmp_path / name).read_text() for name in ("model", "out")])
        for name in ("model", "out"):
            (tmp_path / name).unlink()
    assert results[0][0].count("split_gain=") >= 15
    assert results[0] == results[1]


def metadata_for(run, root, tmp_path, home):
    code = (
        "import scikit_build_core.build as b, sys; b.prepare_metadata_for_build_wheel(sys.argv[1])"
    )
    run(sys.executable, "-c", code, tmp_path, cwd=root, QUICKWOOD_REPOSITORY=home)
    (metadata,) = tmp_path.glob("*/METADATA")
    return metadata.read_text()


def test_pypi_links_to_the_site(run, root, tmp_path):
    text = metadata_for(run, root, tmp_path, "https://github.com/OWNER/quickwood")
    assert "Project-URL: Documentation, https://owner.github.io/quickwood/\n" in text


@pytest.mark.parametrize("home", ["", "https://example.invalid/owner/quickwood"])
def test_the_description_has_no_link_that_pypi_cannot_follow(run, root, tmp_path, home):
    text = metadata_for(run, root, tmp_path, home)
    links = re.findall(r"\]\((?!https://(?!example))([^)]+)\)", text)
    assert "pip install quickwood" in text
    assert (f"Project-URL: Source, {home}" in text) == bool(links) == bool(home)
    for link in links:
        path = re.fullmatch(rf"{home}/blob/v[\d.]+/([^#]+).*", link)
        assert path and (root / path[1]).exists(), link

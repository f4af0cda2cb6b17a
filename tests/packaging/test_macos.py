"""The Mac wheels, as far as they can be checked without running them."""

import hashlib
import struct
import zipfile

import lief
import pytest

FILES = ("libquickwood.dylib", "lib_lightgbm.dylib", "bin/quickwood")
FROM_MACOS = {"/usr/lib/libSystem.B.dylib", "/usr/lib/libiconv.2.dylib", "/usr/lib/libz.1.dylib"}
OURS = "@rpath/libquickwood.dylib"
pytestmark = pytest.mark.parametrize("name", ["macos-arm64", "macos-x86_64"])


def test_a_wheel_is_small_and_its_program_may_be_run(wheels, name):
    assert wheels[name].stat().st_size <= 10_000_000
    with zipfile.ZipFile(wheels[name]) as wheel:
        assert wheel.getinfo("quickwood/bin/quickwood").external_attr >> 16 & 0o111 == 0o111


@pytest.mark.parametrize("file", FILES)
def test_a_file_is_for_macos_11_and_needs_only_the_system(packages, name, file):
    binary = lief.parse(packages[name] / file)
    assert binary.header.cpu_type.name.lower() == name.removeprefix("macos-")
    assert binary.build_version.platform.name == "MACOS"
    assert list(binary.build_version.minos) == [11, 0, 0]
    libraries = {library.name for library in binary.libraries}
    if file == "libquickwood.dylib":
        assert libraries == FROM_MACOS | {OURS}  # which is its own name
    else:
        assert libraries - {f"@rpath/{file}"} == {"/usr/lib/libSystem.B.dylib", OURS}
        up = "/.." if file.startswith("bin/") else ""
        assert [rpath.path for rpath in binary.rpaths] == [f"@loader_path{up}"]
    # A symbol that no named library has would be looked for only on the user's machine.
    assert binary.bindings and all(binding.library_ordinal > 0 for binding in binary.bindings)


@pytest.mark.parametrize("library", ["libquickwood", "lib_lightgbm"])
def test_a_library_exports_its_header_and_no_more(packages, declared, name, library):
    binary = lief.parse(packages[name] / f"{library}.dylib")
    exported = {entry.symbol.name.removeprefix("_") for entry in binary.dyld_info.exports}
    assert exported - {"_mh_dylib_header", "__dso_handle"} == declared[library]


@pytest.mark.parametrize("file", FILES)
def test_a_signature_covers_every_page(packages, name, file):
    """Apple's processors run nothing without one. Intel's need none, but refuse a wrong one."""
    content = (packages[name] / file).read_bytes()
    signature = lief.parse(packages[name] / file).code_signature
    if signature is None:
        assert name == "macos-x86_64"
        return
    blob = content[signature.data_offset :]
    magic, _, _, slot, start = struct.unpack_from(">5I", blob)
    assert (magic, slot) == (0xFADE0CC0, 0)  # a list of blobs, with the code directory first
    magic, _, _, flags, hashes, _, _, n_pages, end, size, kind, _, page_bits = struct.unpack_from(
        ">9I4B", blob, start
    )
    assert (magic, flags & 2, size, kind) == (0xFADE0C02, 2, 32, 2)  # ad hoc, with SHA-256
    assert end == signature.data_offset
    pages = [content[:end][at : at + (1 << page_bits)] for at in range(0, end, 1 << page_bits)]
    expected = b"".join(hashlib.sha256(page).digest() for page in pages)
    assert blob[start + hashes :][: n_pages * size] == expected


def test_the_only_answer_about_a_gpu_is_that_there_is_none(packages, name):
    library = (packages[name] / "libquickwood.dylib").read_bytes()
    assert b"There is no GPU for Quickwood on macOS" in library
    assert b"No NVIDIA driver was found" not in library and b".target sm_" not in library

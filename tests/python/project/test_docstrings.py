"""``help()`` describes every argument and result, and the manual lists every public name."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

pytest.importorskip("sklearn")

DOCS = Path(__file__).parents[3] / "docs"
MODULES = ["", ".basic", ".callback", ".dask", ".dropin", ".engine", ".plotting", ".sklearn"]


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0] == "quickwood"


def exported():
    found = {}
    for module in (importlib.import_module(f"quickwood{name}") for name in MODULES):
        found |= {name: getattr(module, name) for name in module.__all__ if name[0] != "_"}
    return {name: thing for name, thing in found.items() if callable(thing) and is_ours(thing)}


def section(text, title):
    found = re.search(rf"^{title}:\n((?: {{4}}.+\n?)+)", text, re.MULTILINE)
    return found[1] if found else ""


def entries(text, title):
    return re.findall(r"^ {4}\**(\w+): \S", section(text, title), re.MULTILINE)


def faults_of_call(function, text):
    """Each argument has its entry, in order. A result has a section, or the first sentence."""
    if not text:
        return ["no docstring"]
    signature = inspect.signature(function)
    arguments = [name for name in signature.parameters if name != "self"]
    faults = []
    if entries(text, "Args") != arguments:
        faults.append(f"Args has {entries(text, 'Args')}, not {arguments}")
    has_result = function.__name__ != "__init__" and signature.return_annotation != "None"
    if has_result and not section(text, "Returns") and not text.startswith("Return "):
        faults.append("no result")
    return faults


def faults_of_class(kind):
    text = inspect.cleandoc(kind.__doc__ or "")
    faults = [] if text else ["no docstring"]
    described = entries(text, "Attributes")
    fields = [*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "_fields", ())]
    faults += [f"{name}: not in Attributes" for name in fields if name not in described]
    if not fields and is_ours(kind.__init__):
        # help() shows an inherited constructor's docstring, but not that of its class.
        own = inspect.cleandoc(kind.__init__.__doc__ or "")
        faults += faults_of_call(kind.__init__, text if section(text, "Args") else own)
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = vars(owner)[name]
        if name[0] == "_" or not is_ours(owner) or re.fullmatch(r"set_\w+_request", name):
            continue  # the last are methods that scikit-learn makes and documents
        if inspect.isfunction(member):
            found = faults_of_call(member, inspect.cleandoc(member.__doc__ or ""))
            faults += [f"{name}: {fault}" for fault in found]
        elif isinstance(member, property):
            faults += [] if member.__doc__ else [f"{name}: no docstring"]
        elif name not in described:
            faults.append(f"{name}: not in Attributes")
    return faults


def faults_of(thing):
    if inspect.isclass(thing):
        return faults_of_class(thing)
    return faults_of_call(thing, inspect.getdoc(thing))


@pytest.mark.parametrize("name", exported())
def test_arguments_and_results_are_documented(name):
    assert faults_of(exported()[name]) == []


def test_gaps_are_found():
    def scale(rows, factor) -> list:
        """Scale rows.

        Args:
            rows: The rows.
        """

    assert faults_of(scale) == ["Args has ['rows'], not ['rows', 'factor']", "no result"]


def test_manual_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("python-*.md"))
    assert set(re.findall(r"^::: [\w.]+\.(\w+)$", pages, re.MULTILINE)) == set(exported())

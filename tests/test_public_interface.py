"""The docs and examples use only public names, and the reference explains every argument of those."""

import ast
import inspect
import pkgutil
import re
from functools import cached_property

import griffe
import pytest
from docs_site import PUBLIC_NAMES, public_names

from support.docs import PAGES, samples
from support.shared import ROOT

PUBLIC = [f"{module}.{name}" for module in PUBLIC_NAMES for name in public_names(module)]
PROGRAMS = {page.name: "\n".join(samples(page)) for page in PAGES if samples(page)}
PROGRAMS |= {example.name: example.read_text(encoding="utf-8") for example in ROOT.glob("examples/*.py")}
# Users get these from a function, so their constructors are not part of the interface.
MADE_BY_THE_LIBRARY = {"splatview.Instance"}


def names_used(program):
    """Yield each dotted name that a program imports from splatview, or reads as an attribute of it."""
    for node in ast.walk(ast.parse(program)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "splatview":
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("splatview."))
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"(sv|splatview)(\.\w+)+", ast.unparse(node)):
            yield "splatview." + ast.unparse(node).partition(".")[2]


def is_public(name):
    """A public module counts, and so does a member of a public class unless its name is private."""
    owner, _, member = name.rpartition(".")
    return name in PUBLIC or name in PUBLIC_NAMES or (owner in PUBLIC and not member.startswith("_"))


@pytest.mark.parametrize("name", sorted(PROGRAMS))
def test_a_page_or_example_uses_only_names_that_the_reference_has(name):
    assert [used for used in names_used(PROGRAMS[name]) if not is_public(used)] == []


def described_arguments(*documented):
    """Return the names in the Args and Attributes sections of these objects' docstrings."""
    names = set()
    for each in documented:
        for section in griffe.Docstring(each.__doc__ or "").parse("google", warnings=False):
            if section.kind.value in ("parameters", "other parameters", "attributes"):
                names |= {item.name.lstrip("*") for item in section.value}
    return names


def faults_of(name, function, *documented):
    """Yield what the docstrings of `documented` leave out of a function's arguments."""
    arguments = [each for each in inspect.signature(function).parameters if each not in ("self", "cls")]
    described = described_arguments(*documented)
    missing = [
        argument for argument in arguments if argument not in described and not argument.startswith("_")
    ]
    if not documented[0].__doc__:
        yield f"{name} has no docstring"
    elif missing:
        yield f"{name} does not describe {', '.join(missing)}"


def faults_of_class(name, cls):
    takes_arguments = "__init__" in vars(cls) or issubclass(cls, tuple)
    if takes_arguments and name not in MADE_BY_THE_LIBRARY:
        yield from faults_of(name, cls, cls, cls.__init__)
    if not cls.__doc__:
        yield f"{name} has no docstring"
    attributes = described_arguments(*cls.__mro__)
    own_classes = [each for each in cls.__mro__ if each.__module__.startswith("splatview")]
    foreign_classes = [each for each in cls.__mro__ if each not in own_classes]
    members = {name: member for each in reversed(own_classes) for name, member in vars(each).items()}
    for member_name, member in members.items():
        if member_name.startswith("_") or any(hasattr(each, member_name) for each in foreign_classes):
            continue
        if isinstance(member, property | cached_property):
            if not member.__doc__ and member_name not in attributes:
                yield f"{name}.{member_name} has no docstring"
        elif inspect.isroutine(getattr(cls, member_name)):
            method = getattr(cls, member_name)
            yield from faults_of(f"{name}.{member_name}", method, method)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_that_describes_every_argument(name):
    value = pkgutil.resolve_name(name)
    faults = faults_of_class(name, value) if inspect.isclass(value) else faults_of(name, value, value)
    assert list(faults) == []

"""The reference shows every public name, and each docstring is complete and has examples that run.

The docstrings are read as the docs build reads them. Select a name with `-k`, as in `-k Verified`.
"""

import re
import textwrap
from pathlib import Path

import griffe
import pytest
import typer
from typer.utils import get_params_from_function

from docs.hooks.generated import on_page_markdown
from docs.hooks.surface import PAGES, PublicSurface, described, on_pages, pinned
from graphcert._cli import app
from graphcert._readers.formats import FORMATS
from graphcert._readers.limits import LIMITS

ROOT = Path(__file__).parents[1]
MEMBERS = {name: members for name, members in pinned().items() if name != "__version__"}
COMMANDS = typer.main.get_command(app).commands
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# These need no `Raises:`. A method is listed as `Class.method`, or as `*.method` for every class.
CANNOT_REFUSE = {
    "*.to_frame",
    "Graph.to_networkx",
    "Nodes.keys",
    "Samples.networkx",
    "Samples.sparse",
    "pairs.existing_edges",
    "pairs.rest",
    "pairs.ring_edges",
}
# Its docstring is in the fingerprint of every stored `Sklearn` model, and so must not change.
FINGERPRINTED = "models.Sklearn.upper_triangle"

each_name = pytest.mark.parametrize("name", MEMBERS)


@pytest.fixture(scope="module")
def package():
    return griffe.load(
        "graphcert",
        search_paths=[ROOT / "src"],
        extensions=griffe.load_extensions(PublicSurface),
        docstring_parser="google",
        docstring_options={"returns_multiple_items": False, "warnings": False},
    )


def with_members(package, name):
    """The name and its members that have a heading, with their docstrings."""
    shown = package[name]
    members = shown.members.items() if shown.is_class else []
    return {name: shown} | {f"{name}.{key}": each for key, each in members if key != "__init__"}


def faults_of_call(name, function, docstring):
    taken = [each.name for each in function.parameters if each.name not in ("self", "cls")]
    listed = [each.name.lstrip("*") for each in described(docstring, "parameters")]
    if sorted(listed) != sorted(taken):
        yield f"{name} takes {taken}, but `Args:` lists {listed}"
    returns = function.name != "__init__" and str(function.returns) != "None"
    if returns and not described(docstring, "returns"):
        yield f"{name} has no `Returns:`"
    refuses = CANNOT_REFUSE.isdisjoint((name, f"*.{function.name}"))
    if refuses != bool(described(docstring, "raises")):
        yield f"{name} needs either `Raises:` or a line in CANNOT_REFUSE"


def test_each_name_has_one_place_in_the_reference():
    assert sorted(on_pages()) == sorted([*MEMBERS, "models", "pairs", "plots"])
    assert "`__version__`" in (ROOT / "docs/reference/data.md").read_text("utf-8")


@each_name
def test_the_docstrings_list_arguments_results_and_errors(package, name):
    faults = []
    for path, shown in with_members(package, name).items():
        called = shown.members.get("__init__") if shown.is_class else shown
        if not shown.docstring:
            faults.append(f"{path} has no docstring")
        elif called is not None and called.is_function and path != FINGERPRINTED:
            faults += faults_of_call(path, called, shown.docstring)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", [name for name in MEMBERS if {*MEMBERS[name]} - {"__init__"}])
def test_every_attribute_is_described(package, name):
    """By its own docstring, under `Attributes:`, or as the constructor's argument of that name."""
    kind = package[name]
    entries = described(kind.docstring, "attributes") + described(kind.docstring, "parameters")
    assert {*MEMBERS[name]} - {"__init__", *kind.members, *(each.name for each in entries)} == set()
    assert {each.name for each in described(kind.docstring, "attributes")} <= {*MEMBERS[name]}


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")

    def run(text, where):
        blocks = BLOCK.findall(text)
        assert len(blocks) == text.count("```python"), f"{where} leaves a block open"
        for code in blocks:
            exec(compile(textwrap.dedent(code), where, "exec"), {"__name__": "example"})

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MEMBERS, "models", "pairs", "plots"])
def test_the_examples_of_a_name_run(package, name, run_examples):
    for path, shown in with_members(package, name).items():
        run_examples(shown.docstring.value if shown.docstring else "", path)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, run_examples):
    run_examples(on_page_markdown(page.read_text("utf-8")), page.name)


def test_every_format_and_limit_is_on_the_page_of_files():
    page = on_page_markdown((ROOT / "docs/reference/files.md").read_text("utf-8"))
    assert [name for name in FORMATS if f"| `{name}` |" not in page] == []
    assert [what for what, most in LIMITS.items() if f"| {most:,} | {what} |" not in page] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_on_the_page_with_their_help(name):
    page = on_page_markdown((ROOT / "docs/reference/commands.md").read_text("utf-8"))
    section = page.split(f"## `graphcert {name}`\n")[1].split("\n## ")[0]
    assert COMMANDS[name].help
    # As they are declared, since an old Typer loses an argument's help under a new Click.
    declared = get_params_from_function(COMMANDS[name].callback.__wrapped__)
    for parameter in COMMANDS[name].params:
        assert declared[parameter.name].default.help, parameter.name
        if parameter.param_type_name == "option" and not parameter.hidden:
            assert parameter.opts[0] in section

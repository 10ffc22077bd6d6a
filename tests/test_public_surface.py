"""The public names, signatures and flags, pinned. Programs rely on every line of the snapshot.

To add to it on purpose, run `python -m tests.test_public_surface`. A release never drops a line.
"""

import ast
import dataclasses
import inspect
import pkgutil
import textwrap
from pathlib import Path

import typer

import graphcert
from docs.hooks.surface import RETURNED
from graphcert._cli import app
from graphcert.models._model import Model

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
# How the package talks to a model. `Model` is private, so users are promised none of these.
HOOKS = {
    *vars(Model),
    *("constructor_settings", "count_training_graphs", "remember"),
    *("reads_edges", "shortcuts", "fit_on", "is_incremental", "choose", "scores_of", "chances"),
    *("fit_on_table", "survives", "scores_of_counts", "estimate", "with_head"),
    *("choose_columns", "with_scores"),
} - {"classes"}


def signature(function):
    full = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"
    ]
    return str(inspect.Signature(parameters))


def assigned(kind):
    """The attributes that the constructor sets."""
    init = vars(kind).get("__init__")
    if not inspect.isfunction(init) or dataclasses.is_dataclass(kind):
        return []
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init))))
    return [n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]


def members(name, kind):
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [base for base in kind.__mro__ if base.__module__.startswith("graphcert")]
    names = {
        *fields,
        *(
            key
            for base in own
            for key in [*vars(base), *inspect.get_annotations(base), *assigned(base)]
        ),
    }
    names -= HOOKS if issubclass(kind, Model) else set()
    for key in sorted(key for key in names if not key.startswith("_")):
        member = getattr(kind, key, None)
        is_method = inspect.isroutine(member) and callable(member)  # A cached property is none.
        yield f"{name}.{key}{signature(member) if is_method else ''}"


def python_lines(module=graphcert, prefix=""):
    for key in module.__all__:
        value, name = getattr(module, key), prefix + key
        if inspect.ismodule(value):
            yield from python_lines(value, f"{name}.")
            continue
        # Only the library makes these, so their constructors are private.
        made_for_users = value in (graphcert.Certificate, graphcert.Defence, graphcert.Samples)
        hidden = made_for_users or not callable(value) or key.startswith("GraphCert")
        yield name if hidden else name + signature(value)
        if inspect.isclass(value):
            yield from members(name, value)


def command_lines():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            spelling = "/".join([*parameter.opts, *parameter.secondary_opts])
            default = "" if parameter.default in (None, False) else f" = {parameter.default}"
            yield f"graphcert {name} {spelling}{default}"


def surface():
    kinds = map(pkgutil.resolve_name, RETURNED)
    returned = (line for kind in kinds for line in members(f"<{kind.__name__}>", kind))
    return [*python_lines(), *returned, *command_lines()]


def test_the_surface_is_the_pinned_one():
    assert surface() == SNAPSHOT.read_text().splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n")

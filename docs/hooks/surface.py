"""Griffe extensions that show the package as `tests/public_surface.txt` pins it.

Each public class appears under its public name, with the pinned members alone, inherited or not.
"""

import copy
import re
from pathlib import Path
from typing import Any

import griffe

PINNED = Path(__file__).parents[2] / "tests/public_surface.txt"
PAGES = sorted(Path(__file__).parents[1].glob("reference/*.md"))
# Classes that users get but never name; their members are public all the same.
RETURNED = (
    "graphcert._audit.Audit",
    "graphcert._results.proof.Check",
    "graphcert._attacks.findings.Finding",
    "graphcert._attacks.findings.Findings",
    "graphcert.datasets.MotifTask",
    "graphcert._graphs.nodes.Nodes",
    "graphcert._results.settings.Settings",
    "graphcert._tuning.sweeping.Sweep",
    "graphcert._tuning.sweeping.SweptRegion",
    "graphcert._tuning.result.Tuning",
)
_LINE = re.compile(r"<?((?:datasets\.|models\.|pairs\.|plots\.)?\w+)>?(?:\.(\w+))?(\()?")


def pinned() -> dict[str, list[str]]:
    """The members of each public name. `__init__` is among them if users may call the name."""
    names: dict[str, list[str]] = {}
    for line in PINNED.read_text("utf-8").splitlines():
        if not line.startswith("graphcert ") and (found := _LINE.match(line)):
            name, member, called = found.groups()
            members = names.setdefault(name, [])
            if member or called:
                members.append(member or "__init__")
    return names


def on_pages() -> list[str]:
    """The names that the pages show, in their order there."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    return re.findall(r"^::: graphcert\.(\S+)$", text, re.MULTILINE)


def described(docstring: griffe.Docstring | None, kind: str) -> list[Any]:
    """The entries of its sections of one kind, such as "parameters"."""
    sections = docstring.parsed if docstring else []
    return [entry for each in sections if each.kind.value == kind for entry in each.value]


class PublicSurface(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        # Griffe would give dataclasses their constructors only after this extension has run.
        griffe.DataclassesExtension().on_package(pkg=pkg)
        for path in RETURNED:
            name = path.rpartition(".")[2]
            pkg.set_member(name, griffe.Alias(name, pkg.modules_collection[path]))
        for name, members in pinned().items():
            target = _resolved(pkg[name])
            if isinstance(target, griffe.Class):
                # Not by `set_member`, which would turn the subclasses' bases into this one too.
                module = pkg[name].parent
                module.members[target.name] = _public_class(target, members, module)
            elif isinstance(target, griffe.Function):
                _simplify(target)
            _arguments_first(target.docstring)


class ShownOnce(griffe.Extension):
    """A method that several classes inherit has its text at the first, and a link at the others."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        first: dict[str, str] = {}
        for kind in (pkg[name] for name in on_pages() if pkg[name].is_class):
            for name, shown in list(kind.members.items()):
                method = _resolved(shown)
                if name == "__init__" or not (method.is_function and method.docstring):
                    continue
                if (place := first.setdefault(method.path, shown.path)) != shown.path:
                    link = f"[`{place.removeprefix('graphcert.')}`][{place}]"
                    summary = method.docstring.value.partition("\n\n")[0]
                    short = copy.copy(method)
                    short.docstring = griffe.Docstring(f"{summary} See {link}.", parent=short)
                    short.parent, short.aliases = kind, {}
                    kind.members[name] = short


def _resolved(member: Any) -> Any:
    return member.final_target if member.is_alias else member


def _public_class(kind: griffe.Class, names: list[str], module: griffe.Module) -> griffe.Class:
    public = griffe.Class(kind.name, parent=module)
    public.docstring = kind.docstring
    # Links to these lead to the class.
    public.aliases[kind.path] = public
    for name in names:
        owners = [base for base in [kind, *kind.mro()] if name in base.members]
        if not owners:
            continue
        member = _resolved(owners[0].members[name])
        # As in `help()`, a method without a docstring has that of the one it overrides.
        docstrings = (base.members[name].docstring for base in owners)
        if name != "__init__":
            member.docstring = next(filter(None, docstrings), None)
        if isinstance(member, griffe.Function):
            _simplify(member)
            _arguments_first(member.docstring)
        if member.docstring or member.is_function:
            public.members[name] = griffe.Alias(name, member, parent=public)
        else:
            public.aliases[f"{public.path}.{name}"] = public
    _inherit_attributes(kind, set(names) - set(public.members))
    return public


def _inherit_attributes(kind: griffe.Class, names: set[str]) -> None:
    """Lists those of `names` that only a base class describes."""
    if kind.docstring is None:
        return
    for section in ("parameters", "attributes"):
        names -= {entry.name for entry in described(kind.docstring, section)}
    entries = [entry for base in kind.mro() for entry in described(base.docstring, "attributes")]
    if inherited := {entry.name: entry for entry in reversed(entries) if entry.name in names}:
        sections = kind.docstring.parsed
        own = [each for each in sections if each.kind.value == "attributes"]
        if not own:
            sections.append(griffe.DocstringSectionAttributes([]))
        (own or sections)[-1].value.extend(reversed(inherited.values()))


def _arguments_first(docstring: griffe.Docstring | None) -> None:
    """Moves the text under headings to the end, or the arguments would seem part of its last."""
    if docstring and len(sections := docstring.parsed) > 1 and sections[0].kind.value == "text":
        sections[0].value, heading, rest = sections[0].value.partition("\n## ")
        if heading:
            sections.append(griffe.DocstringSectionText(heading + rest))


def _simplify(function: griffe.Function) -> None:
    """Shows a constant's value in place of its private name, and no type for `Any`."""
    for parameter in function.parameters:
        if isinstance(parameter.default, griffe.ExprName):
            path = parameter.default.canonical_path
            if path.startswith("graphcert."):
                constant = _resolved(function.modules_collection[path])
                parameter.default = getattr(constant, "value", parameter.default)
        if str(parameter.annotation) == "Any":
            parameter.annotation = None
    if str(function.returns) == "Any":
        function.returns = None

"""An MkDocs hook that replaces each line `<!-- generated: NAME -->` with text from the code.

NAME is one of `GENERATORS`, and any further words are its arguments.
"""

import html
import importlib
import re
from typing import Any

import typer
from markdown.extensions.toc import slugify
from typer.cli import get_docs_for_click

from graphcert._cli import app
from graphcert._graphs.molecules.source import _LONGEST_SMILES
from graphcert._readers.formats import Format, TableFormat, formats_of
from graphcert._readers.graph_files import dot
from graphcert._readers.limits import LIMITS

_MARK = re.compile(r"^<!-- generated: (\w+)(.*) -->$", re.MULTILINE)
_CODE = re.compile(r"(```.*?```|`[^`\n]*`|^\* |\*\*\w+\*\*:)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r'(<h\d id="graphcert\.([\w.]+)"[^>]*>\s*<span class="doc [^>]*>)\w+')


def commands() -> str:
    """Typer's own account of the commands, under a list of them."""
    group = typer.main.get_command(app)
    context = typer.Context(group)
    listed, sections = [], []
    for name, command in group.commands.items():
        summary = _as_text(command.get_short_help_str(limit=200))
        listed.append(f"| [`{name}`](#graphcert-{name}) | {summary} |")
        section = get_docs_for_click(obj=command, ctx=context, indent=1, call_prefix="graphcert")
        sections.append(_as_text(section))
    table = "\n".join(["| `graphcert` | does |", "|---|---|", *listed])
    return "\n\n".join([table, *sections, _as_text(group.epilog or "")])


def _as_text(text: str) -> str:
    """Help is plain text, so `*`, `_` and `<` outside code stand for themselves."""
    pieces = _CODE.split(text.replace("\b\n", ""))
    pieces[::2] = [re.sub(r"([*_\[])", r"\\\1", html.escape(p, quote=False)) for p in pieces[::2]]
    return "".join(pieces)


def about(module: str) -> str:
    """A module's docstring, but for its first line, which is for developers."""
    return _docstring(f"graphcert.{module}")[1]


def _docstring(module: str) -> tuple[str, str]:
    summary, text = importlib.import_module(module).__doc__.split("\n\n", 1)
    return summary.rstrip("."), text.strip()


def formats() -> str:
    """A table of the formats, and the docstring of each module that reads some."""
    rows, sections = ["| `format` | extensions | see |", "|---|---|---|"], {}
    for name, kind in formats_of(Format).items():
        title, text = _docstring(kind.read.__module__)
        tables = ["Any table"] if isinstance(kind, TableFormat) else []
        extensions = ", ".join([*tables, *(f"`{each}`" for each in kind.extensions)])
        rows.append(f"| `{name}` | {extensions} | [{title}](#{slugify(title, '-')}) |")
        sections[title] = f"### {title}\n\n{text}"
    return "\n\n".join(["\n".join(rows), *sections.values()])


def limits() -> str:
    others = {"levels of nesting in DOT": dot._DEEPEST, "characters in a SMILES": _LONGEST_SMILES}
    rows = [f"| {most:,} | {what} |" for what, most in (LIMITS | others).items()]
    return "\n".join(["| at most | |", "|--:|---|", *rows])


GENERATORS = {each.__name__: each for each in (about, commands, formats, limits)}


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _MARK.sub(lambda found: GENERATORS[found[1]](*found[2].split()), markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Heads a member as `Verified.certify`, since several classes have methods of one name."""
    return _HEADING.sub(r"\1\2", content)

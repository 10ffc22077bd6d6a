"""An MkDocs hook that replaces each line `<!-- generated: NAME -->` with text from the code."""

import html
import re
from typing import Any

import typer
from typer.cli import get_docs_for_click

from graphcert._cli import app

_MARK = re.compile(r"^<!-- generated: (\w+) -->$", re.MULTILINE)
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


GENERATORS = {"commands": commands}


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _MARK.sub(lambda found: GENERATORS[found[1]](), markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Heads a member as `Verified.certify`, since several classes have methods of one name."""
    return _HEADING.sub(r"\1\2", content)

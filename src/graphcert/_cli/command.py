"""The command line that a run records."""

import shlex
from collections.abc import Collection

from typer import Context

from graphcert._cli.method import was_given

# Where and how a run is computed changes no vote, so repeating it does not need these.
_UNRECORDED = ("out", "scheduler", "workers", "json", "seed", "force")


def command_line(context: Context, seed: int | None) -> str:
    """A command that repeats the run."""
    words = ["graphcert", str(context.info_name)]
    for parameter in context.command.params:
        name = str(parameter.name)
        if name in _UNRECORDED or not was_given(context, name):
            continue
        given = context.params[name]
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                words.append((parameter.opts if value else parameter.secondary_opts)[0])
            else:
                flag = [word for word in parameter.opts if word.startswith("-")][:1]
                words += [*flag, str(value)]
    return shlex.join(words if seed is None else [*words, "--seed", str(seed)])


def changed_options(context: Context, leave_out: Collection[str]) -> dict[str, str]:
    """Each flag that is not at its default, with its value."""
    found = {}
    for parameter in context.command.params:
        name = str(parameter.name)
        given = context.params[name]
        if name not in (*_UNRECORDED, *leave_out) and given not in (parameter.default, (), []):
            listed = given if isinstance(given, list | tuple) else [given]
            found[parameter.opts[0]] = shlex.join(map(str, listed))
    return found


def recorded_words(command: str | None) -> list[str]:
    """Of what `command_line` gave. None of them, if it was edited beyond reading."""
    try:
        return shlex.split(command or "")
    except ValueError:
        return []

"""How the tables of remedies are written, and how a row is tried."""

import ast
import functools
import gzip
import re
import shlex
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import scipy.io
import typer

from graphcert import GraphCertError, load
from graphcert._cli.data import reads_data
from graphcert._graphs.nodes import dense
from tests.readers.writers import write


class Remedy(NamedTuple):
    words: str
    files: dict[str, Any]
    value: Any
    options: dict[str, Any]
    facts: dict[str, Any]


def give(flag, value=None, files=(), also=(), **facts):
    """An option, in both spellings of the message. `value` fills in NAME, or an open option."""
    return Remedy(flag, dict(files), value, dict(also), facts)


def change(words, files=(), also=(), **facts):
    """Files are written anew, or deleted by None. `also` has options, or another `source`."""
    return Remedy(words, dict(files), None, dict(also), facts)


def refused(cause, files, *remedies, **options):
    """A test for each remedy. The source is the first file, or the folder that it starts with."""
    options = {"source": next(iter(files)).partition("/")[0], **options}
    return [
        pytest.param(cause, files, options, remedy, id=f"{cause}: {remedy.words}")
        for remedy in remedies
    ]


def save(files):
    for name, content in files.items():
        path = write(Path(name), b"")
        if content is None:
            path.unlink()
        elif path.suffix == ".npy":
            np.save(path, content)
        elif path.suffix == ".npz":
            np.savez(path, **content)
        elif path.suffix == ".mat":
            scipy.io.savemat(path, content)
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for member in content.items():
                    archive.writestr(*member)
        else:
            write(path, gzip.compress(content.encode()) if path.suffix == ".gz" else content)


def _edges(graph):
    ids = range(graph.num_nodes) if graph.node_ids is None else graph.node_ids
    ends = [[str(ids[node]) for node in edge] for edge in graph.edges.tolist()]
    return " ".join(sorted(">".join(e) if graph.directed else "-".join(sorted(e)) for e in ends))


_FACTS = {
    "edges": lambda data: " | ".join(map(_edges, data)),
    "sizes": lambda data: [graph.num_nodes for graph in data],
    "y": lambda data: [graph.y for graph in data],
    "tasks": lambda data: data.tasks,
    "splits": lambda data: {name: len(part) for name, part in data.splits.items()},
    # Of the first graph:
    "ids": lambda data: data[0].node_ids.tolist(),
    "labels": lambda data: data[0].node_labels.tolist(),
    "x": lambda data: dense(data[0].node_features).tolist(),
    "node_y": lambda data: data[0].node_y.tolist(),
    "train": lambda data: list(data[0].node_splits["train"]),
}


@functools.cache
def _command():
    """The options that all commands share. The whole program takes too long to build for each."""
    app, loaded = typer.Typer(add_completion=False), []
    app.command()(reads_data(lambda data: loaded.append(data.load())))
    return typer.main.get_command(app), loaded


def _flag(name, value):
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    return [f"--{name}", ",".join(value) if isinstance(value, list) else str(value)]


def _by_command(source, options, flag):
    command, loaded = _command()
    others = [word for name, value in options.items() for word in _flag(name, value)]
    command.main([source, *others, *flag], standalone_mode=False)
    return loaded.pop()


def _spellings(message, flag, value):
    found = re.search(rf"(\w+)=((?:\{{[^}}]*\}}|\S)*) \({re.escape(flag)}\)", message)
    assert found, message
    if not found[2]:
        return {found[1]: value}, _flag(flag.removeprefix("--"), value)
    python = ast.literal_eval(found[2].replace("NAME", str(value)))
    return {found[1]: python}, shlex.split(flag.replace("NAME", str(value)))


def remedied(cause, files, options, remedy):
    """The remedy's facts as they are read, once for each spelling. Writes in the working folder."""
    save(files)
    with pytest.raises(GraphCertError, match=re.escape(cause)) as refusal:
        load(**options)
    message = str(refusal.value)
    save(remedy.files)
    options = {name: v for name, v in (options | remedy.options).items() if v is not None}
    source = options.pop("source")
    if remedy.words.startswith("--"):
        python, flag = _spellings(message, remedy.words, remedy.value)
        others = {name: value for name, value in options.items() if name not in python}
        results = [load(source, **others, **python), _by_command(source, others, flag)]
    else:
        assert remedy.words in message
        results = [load(source, **options)]
    assert remedy.facts
    return [{name: _FACTS[name](data) for name in remedy.facts} for data in results]

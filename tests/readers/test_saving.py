"""Files as people save them give the same result as the clean file."""

import gzip
import re

import numpy as np
import pytest

from graphcert import GraphCertError, Noise, load
from tests.builders import random_graph
from tests.readers.writers import BINARY, WRITERS, lines, write

ENCODINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
}


def cells(rows, change):
    return [[change(str(cell)) for cell in row] for row in rows]


def commas(rows):
    return cells(rows, lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell))


def quoted(rows, needed=""):
    return cells(rows, lambda cell: f'"{cell}"' if re.search(needed, cell) else cell)


LAYOUTS = {
    "semicolons": lambda rows: lines(rows, ";"),
    "tabs": lambda rows: lines(rows, "\t"),
    "spaces": lambda rows: lines(quoted(rows, " |^$"), "  "),
    "spaces after commas": lambda rows: lines(rows, ", "),
    "quotes": lambda rows: lines(quoted(rows)),
    "decimal commas, semicolons": lambda rows: lines(commas(rows), ";"),
    "decimal commas, tabs": lambda rows: lines(commas(rows), "\t"),
    "decimal commas, spaces": lambda rows: lines(quoted(commas(rows), " |^$"), " "),
    "decimal commas, quoted": lambda rows: lines(quoted(commas(rows), ",")),
    "title": lambda rows: "Results of the study\n\n" + lines(rows),
    "title, spaces": lambda rows: "Results of the study\n" + lines(quoted(rows, " |^$"), " "),
    "title with a comma": lambda rows: "Results, final\n" + lines(rows, ";"),
    "padded title": lambda rows: "Results" + "," * (len(rows[0]) - 1) + "\n" + lines(rows),
    "rows of separators": lambda rows: lines(rows).replace("\n", "\n,,\n"),
    "trailing separators": lambda rows: lines(rows).replace("\n", ",\n"),
    "sep line": lambda rows: "sep=;\n" + lines(rows, ";"),
    "comments": lambda rows: "# made by hand, today\n" + lines(rows) + "% the end\n",
}

TABLES = {
    "edge table": [
        ("source", "target", "weight"),
        *[("Ann Lee", "José", 0.5), ("José", "Cy", 1.25), ("Cy", "Di", 0.1), ("Di", "José", 2.5)],
    ],
    "edge list": [(1, 2, 0.5), (2, 3, 1.25), (3, 7, 0.1), (7, 1, 2.5), (2, 7, 0.75)],
    "matrix": [(0, 0.5, 0.1), (0.5, 0, 0.75), (0.1, 0.75, 0)],
    "named matrix": [("", "é", "b", "c"), ("é", 0, 0.5, 0), ("b", 0.5, 0, 1), ("c", 0, 1, 0)],
    "smiles": [("name", "smiles", "p_np"), ("é 1", "CCO", 1), ("b", "CC#N", 0), ("c", "C", 1)],
    "labels": [("subject", "age", "label"), ("s1", 30.5, "très bien"), ("s2", 41.25, "ill")],
    "nodes": [("id", "lobe", "size"), (0, "côté", 0.5), (1, "far left", 1.5), (2, "côté", 2.25)],
}
HEADED = ["edge table", "smiles", "labels", "nodes"]


def read(kind, path):
    if kind == "smiles":
        pytest.importorskip("rdkit")
    if kind in ("labels", "nodes"):
        return list(load(np.array([1 - np.eye(3)] * 2), **{kind: path}))
    return list(load(path, threshold=None if kind == "smiles" else 0.3))


@pytest.fixture
def clean(tmp_path, kind):
    return read(kind, write(tmp_path / "clean/data.csv", lines(TABLES[kind])))


def test_the_clean_tables_say_what_they_should(tmp_path):
    found = {kind: read(kind, write(tmp_path / "t.csv", lines(TABLES[kind]))) for kind in TABLES}
    assert found["edge table"][0].node_ids.tolist() == ["Ann Lee", "José", "Cy", "Di"]
    assert found["edge table"][0].edges.tolist() == [[0, 1], [1, 2], [1, 3]]
    assert found["edge list"][0].edges.tolist() == [[0, 1], [0, 3], [1, 2], [1, 3]]
    assert found["matrix"][0].edges.tolist() == [[0, 1], [1, 2]]
    assert found["named matrix"][0].node_ids.tolist() == ["é", "b", "c"]
    assert [(g.name, g.y) for g in found["smiles"]] == [("é 1", 1), ("b", 0), ("c", 1)]
    assert [(g.name, g.y) for g in found["labels"]] == [("s1", "très bien"), ("s2", "ill")]
    assert found["nodes"][1].node_attrs["size"].tolist() == [0.5, 1.5, 2.25]


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("way", [*LAYOUTS, *ENCODINGS])
def test_tables(tmp_path, kind, way, clean):
    rows = TABLES[kind]
    content = LAYOUTS[way](rows) if way in LAYOUTS else ENCODINGS[way](lines(rows))
    assert read(kind, write(tmp_path / "data.CSV", content)) == clean


@pytest.mark.parametrize("kind", HEADED)
def test_headers_in_capitals(tmp_path, kind, clean):
    header, *rows = TABLES[kind]
    found = read(kind, write(tmp_path / "data.csv", lines([map(str.upper, header), *rows])))
    for graph, expected in zip(found, clean, strict=True):
        assert (
            graph.replace(node_attrs={k: graph.nodes[k] for k in expected.node_attrs}) == expected
        )


TEXT_FORMATS = [name for name in WRITERS if name not in BINARY]


@pytest.mark.slow
@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("way", [*ENCODINGS, "gzip", "capitals"])
def test_every_text_format(tmp_path, name, way):
    source, options = WRITERS[name](tmp_path, [random_graph(6, 0.5, seed=i, y=i) for i in (0, 1)])
    expected = list(load(source, **options))
    for file in [file for file in tmp_path.rglob("*") if file.is_file()]:
        packed = file.suffix == ".gz"
        content = gzip.decompress(file.read_bytes()) if packed else file.read_bytes()
        file.unlink()
        renamed = file.with_suffix("") if packed else file
        if way == "gzip":
            renamed, content = renamed.with_name(f"{renamed.name}.gz"), gzip.compress(content)
        elif way == "capitals":
            renamed = renamed.with_suffix(renamed.suffix.upper())
        else:
            content = ENCODINGS[way](content.decode())
        write(renamed, content)
        source = renamed if source == file else source
    assert list(load(source, **options)) == expected


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("title", ["", "The edges\n"])
def test_tu_and_gin_with_other_separators(tmp_path, separator, title):
    graphs = [random_graph(6, 0.5, seed=i, y=i) for i in (0, 1)]
    for name, file, mark in (("tu", "TOY_A.txt", ", "), ("gin", "set.txt", " ")):
        source, _ = WRITERS[name](tmp_path / name, graphs)
        path = tmp_path / name / file
        write(path, title + path.read_text().replace(mark, separator))
        assert [graph.replace(name=None) for graph in load(source)] == graphs


@pytest.mark.parametrize("way", ENCODINGS)
def test_molecule_files(tmp_path, way):
    chem = pytest.importorskip("rdkit.Chem")
    block = chem.MolToMolBlock(chem.MolFromSmiles("CCO"))
    sdf = f"éthanol{block}> <class>\nlow\n\n$$$$\n" * 2
    for name, text in (("m.SMI", "CCO éthanol\n" * 2), ("m.SDF", sdf)):
        if (name, way) != ("m.SDF", "empty rows"):  # Lines of an SDF record count by position.
            found = load(write(tmp_path / name, ENCODINGS[way](text)))
            assert [(g.name, g.num_edges) for g in found] == [("éthanol", 2)] * 2


NOISE = '[[region]]\nname = "a"\nwithin = { lobe = ["côté"] }\ndelete = 0.5\n'


@pytest.mark.parametrize("way", [*ENCODINGS, "capitals"])
def test_noise_files(tmp_path, way):
    capitals = re.sub("region|name|within|delete", lambda key: key[0].upper(), NOISE)
    content = ENCODINGS[way](NOISE) if way in ENCODINGS else capitals
    expected = Noise.load(write(tmp_path / "clean.toml", NOISE))
    assert Noise.load(write(tmp_path / "noise.TOML", content)).regions == expected.regions


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("0.5", "0,5", "line 4.*with a point"),
        ('"a"', "\u201ca\u201d", "line 2.*straight quotes"),
        ("[[region]]", "My noise\n[[region]]", "line 1.*title"),
    ],
)
def test_what_toml_forbids_is_explained(tmp_path, old, new, advice):
    with pytest.raises(GraphCertError, match=advice):
        Noise.load(write(tmp_path / "noise.toml", NOISE.replace(old, new)))

"""Each text form of a network gives the same graph however it is saved."""

import csv
import io

import pytest

from graphcert import load
from tests.readers.networks.test_published import CASES, PAPERS
from tests.readers.writers import write

EDGES = "source\ttarget\n7\t8\n8\t9\n"
CITES = (CASES / "Toy.DIRECTED.cites.tab").read_text()
FOLDERS = {
    "columns": {"edges.txt": EDGES, "features.txt": "id\ta\tb\n9\t0.5\t\n7\t1\t2\n8\t-3\t4e-2\n"},
    "no header": {"edges.txt": EDGES, "features.txt": "9\t0.5\t1\n7\t1\t2\n8\t-3\t4\n"},
    "values": {
        "edges.txt": EDGES,
        "labels.txt": "id\tfeature\tlabel\n7\t0,1,0\t1\n8\t1,1,0\tunknown\n9\t0,0,1\t2\n",
    },
    "indices": {
        "edges.txt": EDGES,
        "nodes.txt": "id\twords\tsplit\n7\t[3, 1]\ttrain\n8\t[]\ttest\n9\t[2]\ttest\n",
    },
    "pubmed": {"a.DIRECTED.cites.tab": CITES, "a.NODE.paper.tab": PAPERS},
}


def separated(mark):
    def save(text):
        csv.writer(out := io.StringIO(), delimiter=mark).writerows(
            line.split("\t") for line in text.splitlines()
        )
        return out.getvalue()

    return save


WAYS = {
    "commas": separated(","),
    "semicolons": separated(";"),
    "utf-16": lambda text: text.encode("utf-16"),
    "old line ends": lambda text: text.replace("\n", "\r"),
    "upper case": str.upper,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n\t\t\n"),
    "a title": lambda text: f"Export of March 2026\n\n{text}",
    "a short title": lambda text: f"Export 2026\n{text}",
    "a title in Windows-1252": lambda text: f"Übersicht\n{text}".encode("cp1252"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", FOLDERS)
def test_the_same_graph(tmp_path, name, way):
    for file, text in FOLDERS[name].items():
        write(tmp_path / "clean" / file, text)
        write(tmp_path / "saved" / file, WAYS[way](text))
    (clean,), (saved,) = load(tmp_path / "clean"), load(tmp_path / "saved")
    assert clean.node_features is not None and not (clean.anchored or saved.anchored)
    assert saved.replace(node_attrs=None, name="") == clean.replace(node_attrs=None, name="")
    assert str(saved.node_splits) == str(clean.node_splits)

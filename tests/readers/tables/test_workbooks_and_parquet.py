import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from graphcert._readers.limits import LIMITS
from tests.readers.test_saving import TABLES, read
from tests.readers.writers import hub_rows, lines, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
EDGES = [("source", "target"), ("a", "b"), ("b", "c")]


def book(path, **sheets):
    workbook = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


@pytest.mark.parametrize("kind", TABLES)
def test_every_table_reads_as_its_csv_does(tmp_path, kind):
    clean = write(tmp_path / "data.csv", lines(TABLES[kind]))
    rows = [["Results of the study"], [], *([None, *row] for row in TABLES[kind])]
    rows[0].insert(0, None)
    assert read(kind, book(tmp_path / "data.xlsx", Tabelle1=rows)) == read(kind, clean)
    if kind not in ("matrix", "edge list"):
        pytest.importorskip("pyarrow")
        frame = pd.read_csv(clean, index_col=0 if kind == "named matrix" else None)
        frame.to_parquet(tmp_path / "data.parquet")
        assert read(kind, tmp_path / "data.parquet") == read(kind, clean)


def test_sheets_are_chosen_not_guessed(tmp_path):
    path = book(tmp_path / "b.xlsx", Citations=EDGES, After=EDGES[:2], Notes=[["Ask Ann"]])
    with pytest.raises(GraphCertError, match=r"sheets Citations, After\..*--columns sheet=NAME"):
        load(path)
    with pytest.raises(GraphCertError, match="Did you mean 'After'"):
        load(path, columns={"sheet": "Aftr"})
    remarks = book(tmp_path / "r.xlsx", Cover=[["Made by hand"], ["Ask Ann"]], Ties=EDGES)
    assert load(remarks)[0].num_edges == 2
    for chosen, edges in [("after", [1]), (1, [2]), ("*", [1, 2])]:
        assert [graph.num_edges for graph in load(path, columns={"sheet": chosen})] == edges


def test_errors_name_the_sheet_and_its_row(tmp_path):
    path = book(tmp_path / "b.xlsx", Ties=[*EDGES, [], ("c", None)])
    with pytest.raises(GraphCertError, match=r"b\.xlsx, sheet Ties, line 5: target is empty"):
        load(path)


def test_a_formula_gives_its_stored_value_and_is_never_run(tmp_path):
    path = book(tmp_path / "b.xlsx", Ties=[(1, 2), (2, "=B1+5")])
    with pytest.raises(GraphCertError, match="formula in B2 has no stored value"):
        load(path)
    assert load(edited(path, b"<v />", b"<v>9</v>"))[0].node_ids.tolist() == [1, 2, 9]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'<row r="3"', b'<row r="99999999999"', "more rows than Excel allows"),
        (b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet', "not sound"),
    ],
)
def test_workbooks_that_ask_for_too_much(tmp_path, old, new, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(edited(book(tmp_path / "b.xlsx", Ties=EDGES), old, new))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
@pytest.mark.parametrize(("limit", "most"), [("cells", 500), ("bytes in one unpacked file", 10**5)])
def test_limits_hold(tmp_path, monkeypatch, suffix, limit, most):
    pytest.importorskip("pyarrow")
    frame, path = (
        pd.DataFrame({"source": ["a" * 999] * 300, "target": "b"}),
        tmp_path / f"t{suffix}",
    )
    frame.to_excel(path) if suffix == ".xlsx" else frame.to_parquet(path)
    monkeypatch.setitem(LIMITS, limit, most)
    with pytest.raises(GraphCertError, match=f"limit of {most:,} {limit}"):
        load(path)


def test_single_precision_does_not_lift_a_weight_over_the_threshold(tmp_path):
    pytest.importorskip("pyarrow")
    edges = {"source": [0, 1], "target": [1, 2], "weight": np.float32([0.3, 0.5])}
    pd.DataFrame(edges).to_parquet(tmp_path / "e.parquet")
    assert load(tmp_path / "e.parquet", threshold=0.3)[0].num_edges == 1


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(GraphCertError, match=r'pip install "graphcert\[parquet\]"'):
        load(write(tmp_path / "t.parquet", b"PAR1"))


def test_a_set_of_the_hub_keeps_its_splits_and_targets(tmp_path, data):
    pytest.importorskip("pyarrow")
    mutag = load(data / "MUTAG")
    rows = hub_rows(mutag)
    for row, graph in zip(rows, mutag, strict=True):
        row["node_feat"] = np.eye(7)[graph.node_labels].tolist()
        row["y"] = [float(graph.y), None]
    write(tmp_path / "dataset_infos.json", "{}")
    for name, part in [("train", rows[20:]), ("test", rows[:20])]:
        pd.DataFrame(part).to_parquet(write(tmp_path / f"data/{name}-00000-of-00001.parquet", b""))
    found = load(tmp_path)
    assert (len(found.splits["test"]), found.tasks) == (20, ["y_0", "y_1"])
    for ours, theirs in zip(found, mutag, strict=True):
        assert ours.targets == {"y_0": theirs.y, "y_1": None}
        assert np.array_equal(ours.edges, theirs.edges)
        assert np.array_equal(ours.node_labels, theirs.node_labels)


def test_a_copy_beside_the_graphs_is_no_further_graph(tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.csv", lines(EDGES))
    book(tmp_path / "all.xlsx", Ties=EDGES)
    book(tmp_path / "metadata.xlsx", About=[("author", "Ann")])
    book(tmp_path / "labels.xlsx", y=[("file", "label"), ("a", 0), ("b", 1)])
    with pytest.warns(GraphCertWarning, match=r"Skipped files.*all\.xlsx"):
        assert [graph.y for graph in load(tmp_path)] == [0, 1]

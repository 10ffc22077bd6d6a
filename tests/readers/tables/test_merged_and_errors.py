"""Merged cells and error values of workbooks."""

import openpyxl
import pandas as pd
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.tables.test_parts import EDGES, WHOLE, seen
from tests.readers.tables.test_workbooks_and_parquet import book
from tests.readers.writers import lines, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")


@pytest.mark.parametrize(
    "index", [["graph_id", "source"], ["label", "graph_id", "source", "target"]]
)
def test_a_multi_index_is_read_as_its_csv(tmp_path, index):
    EDGES.assign(weight=1).set_index(index).to_excel(tmp_path / "b.xlsx", startrow=1, startcol=1)
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active.merged_cells.ranges
    assert seen(load(tmp_path / "b.xlsx")) == WHOLE


def test_a_merged_title_and_a_tall_row_add_nothing(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Ties"], [], ["source", "target"], ["a", "b"], [], ["b", "c"], [None, "d"]]:
        workbook.active.append(row)
    for cells in ("A1:B2", "A4:A5", "B4:B5", "A6:A7"):
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "b.xlsx")
    assert load(tmp_path / "b.xlsx")[0].edges.tolist() == [[0, 1], [1, 2], [1, 3]]


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
@pytest.mark.parametrize(
    "rows",
    [
        [("source", "target"), ("a", "b"), ("b", "?")],
        [("source", "target"), ("a", "b"), ("?", "?")],
        [("?", "a"), ("a", "b"), ("b", "c")],
        [("a", "b"), ("?", "a"), ("b", "c")],
        [(1, 2), (2, 3), (3, "?")],
        [("?", "?"), (1, 2), (2, 3)],
        [("graph_id", "source", "target"), ("g", 1, 2), ("?", 1, 2)],
        [("", "a", "?"), ("a", 0, 1), ("?", 1, 0)],
    ],
)
def test_an_error_is_never_a_node(tmp_path, rows, error):
    rows = [[error if cell == "?" else cell for cell in row] for row in rows]
    for path in (book(tmp_path / "b.xlsx", Ties=rows), write(tmp_path / "b.csv", lines(rows))):
        with pytest.raises(GraphCertError, match="a spreadsheet's error value"):
            load(path)


def test_errors_in_side_tables(tmp_path):
    nodes = book(tmp_path / "n.xlsx", Nodes=[("id", "age"), ("a", 1), ("b", 2), ("#N/A", 3)])
    with pytest.raises(GraphCertError, match="#N/A is a spreadsheet's error value"):
        load(pd.DataFrame({"source": ["a"], "target": ["b"]}), nodes=nodes)
    rows = [("graph_id", "label"), (1, "a"), (2, "b")]
    with pytest.raises(GraphCertError, match="line 4: #REF! is a spreadsheet's error value"):
        load(EDGES, labels=book(tmp_path / "y.xlsx", Labels=[*rows, (10, "#REF!")]))
    with pytest.warns(GraphCertWarning, match="no label: 10"):
        data = load(EDGES, labels=book(tmp_path / "y.xlsx", Labels=[*rows, (10, "#N/A")]))
    assert data.classes == {"a": 1, "b": 1}

"""Folders of parts, as Spark, Dask and pyarrow write a table."""

import gzip
import shutil

import pandas as pd
import pytest

from graphcert import GraphCertError, load
from graphcert._readers.files import list_files
from graphcert._readers.reading import Reading
from graphcert._readers.tables.parts import table_of_parts
from tests.readers.writers import hub_rows, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
EDGES = pd.DataFrame(
    {
        "graph_id": [1, 1, 2, 2, 10, 10],
        "source": [0, 1, 0, 1, 0, 0],
        "target": [1, 2, 1, 2, 1, 2],
        "label": list("aabbaa"),
    }
)
HALVES = EDGES[:3], EDGES[3:]
SPARK = "part-{:05}-8f1c0a52-77aa-4c3e-9d0e-0b6e1f2a3c4d-c000"


def seen(data):
    return [(graph.name, graph.y, graph.edges.tolist()) for graph in data]


WHOLE = [("1", "a", [[0, 1], [1, 2]]), ("2", "b", [[0, 1], [1, 2]]), ("10", "a", [[0, 1], [0, 2]])]


def parquet(folder, parts, name="part-{}.parquet", **options):
    pytest.importorskip("pyarrow")
    for number, part in enumerate(parts):
        part.to_parquet(write(folder / name.format(number), b""), **options)
    return folder


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("out", f"{SPARK}.snappy.parquet"),
        ("out", "part.{}.parquet"),
        ("out", "0123456789abcdef0123456789abcdef-{}.parquet"),
        ("out.parquet", "chunk{}.parquet"),
    ],
)
def test_a_graph_that_two_parts_share_is_one(tmp_path, folder, name):
    folder = parquet(tmp_path / folder, [HALVES[0], EDGES[:0], HALVES[1]], name)
    for marker in ("_SUCCESS", "_metadata", "._SUCCESS.crc"):
        write(folder / marker, b"")
    assert seen(load(folder)) == seen(load(folder, format="edges")) == WHOLE
    assert seen(load(shutil.make_archive(tmp_path / "a", "zip", tmp_path, folder.name))) == WHOLE


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["graph_id"], ["label", "graph_id"]])
def test_folders_give_columns(tmp_path, kind, keys):
    arrow, datasets = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.dataset")
    table = arrow.Table.from_pandas(EDGES)
    datasets.write_dataset(
        table, tmp_path, format=kind, partitioning=keys, partitioning_flavor="hive"
    )
    assert seen(load(tmp_path)) == WHOLE


def test_keys_are_unescaped_and_may_be_unknown_or_splits(tmp_path):
    pytest.importorskip("pyarrow")
    frame = EDGES.assign(label=["a/b"] * 4 + [None] * 2, split=["train"] * 2 + ["test"] * 4)
    frame.to_parquet(tmp_path, partition_cols=["split", "label"])
    with pytest.warns(UserWarning, match="no label"):
        data = load(tmp_path)
    assert [graph.y for graph in data] == ["a/b", "a/b", None]
    assert [graph.name for graph in data.splits["test"]] == ["2", "10"]


@pytest.mark.parametrize("name", [f"{SPARK}.csv", f"{SPARK}.csv.gz", "{}.part", "part-{:05}"])
@pytest.mark.parametrize("headers", [(True, True), (True, False)])
def test_parts_of_text(tmp_path, name, headers):
    for number, (part, header) in enumerate(zip(HALVES, headers, strict=True)):
        text = part.to_csv(index=False, header=header, sep=";").encode()
        write(tmp_path / name.format(number), gzip.compress(text) if "gz" in name else text)
    write(tmp_path / name.format(2), b"")
    assert seen(load(tmp_path)) == WHOLE


def test_parts_without_a_header_lose_no_row(tmp_path):
    write(tmp_path / "part-00000.csv", "0,1\n1,2\n")
    write(tmp_path / "part-00001.csv", "2,3\n")
    assert [graph.num_edges for graph in load(tmp_path)] == [3]


def test_tables_in_parts_lie_beside_each_other(tmp_path):
    parquet(tmp_path / "edges", [half.drop(columns="label") for half in HALVES])
    labels = EDGES[["graph_id", "label"]][::2]
    parquet(tmp_path / "labels.parquet", [labels[:1], labels[1:]])
    assert seen(load(tmp_path)) == WHOLE
    files = list_files(tmp_path / "labels.parquet", Reading())
    assert seen(load(tmp_path / "edges", labels=table_of_parts(files, "labels"))) == WHOLE
    with pytest.raises(GraphCertError, match=r"not one table in parts.*edges, .*labels"):
        table_of_parts(list_files(tmp_path, Reading()), "labels")


def test_folders_of_splits_and_rows_of_the_hub(tmp_path):
    rows = pd.DataFrame(hub_rows(load(EDGES, labels=[0, 1, 0])))
    parquet(tmp_path / "train", [rows[:1], rows[1:2]])
    parquet(tmp_path / "test", [rows[2:]])
    splits = load(tmp_path).splits
    assert {name: [g.y for g in part] for name, part in splits.items()} == {
        "train": [0, 1],
        "test": [0],
    }


def test_graphs_may_be_called_parts(tmp_path):
    for name in ("part-1.csv", "part-2.csv"):
        write(tmp_path / name, "0,1\n")
    assert [graph.name for graph in load(tmp_path)] == ["part-1", "part-2"]


def test_single_precision_beside_double(tmp_path):
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2], "weight": [0.3, 0.5]})
    parquet(tmp_path, [edges[:1].astype({"weight": "float32"}), edges[1:]])
    assert load(tmp_path, threshold=0.3)[0].num_edges == 1


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (HALVES[1].drop(columns="label"), "differ in the columns label"),
        (HALVES[1].astype({"source": str}), "differ in their types"),
    ],
)
def test_parts_that_differ(tmp_path, second, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(parquet(tmp_path, [HALVES[0], second]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("part-1.csv", "target,source\nb,c\n", "another header"),
        ("g=1/part-0.csv", "source,target\nb,c\n", "different tables"),
        ("_temporary/0/part-1.csv", "source,target\n", "still being written"),
        ("_delta_log/0.json", "{}", "keeps deleted rows"),
    ],
)
def test_what_does_not_belong_is_refused_until_it_is_gone(tmp_path, name, text, cause):
    write(tmp_path / "part-0.csv", "source,target\na,b\n")
    path = write(tmp_path / name, text)
    with pytest.raises(GraphCertError, match=cause):
        load(tmp_path)
    path.unlink()
    assert load(tmp_path)[0].num_edges == 1


def test_a_key_needs_a_header(tmp_path):
    write(tmp_path / "graph_id=1/part-0.csv", "buyer,seller\na,b\n")
    with pytest.raises(GraphCertError, match=r"need a header.*--header"):
        load(tmp_path)
    assert load(tmp_path, header=True)[0].name == "1"

import gzip

from graphcert import load
from tests.builders import random_graph
from tests.readers.writers import WRITERS


def test_a_split_file_with_only_a_comment_is_empty(tmp_path):
    source, _ = WRITERS["ogb"](tmp_path, [random_graph(5, 0.5, seed=i, y=i) for i in range(2)])
    next(tmp_path.rglob("train.csv.gz")).write_bytes(gzip.compress(b"# none\n"))
    data = load(source)
    assert len(data) == 2
    assert "train" not in data.splits

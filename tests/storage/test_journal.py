import pytest

from graphcert import GraphCertError
from graphcert._results.journal import Journal, read_journal


def test_a_file_cut_at_any_byte_keeps_its_whole_lines_and_grows_again(tmp_path):
    path, records = tmp_path / "log.jsonl", [{"n": 1, "text": "é\n\u2028"}, {"n": 22}]
    with Journal(path) as journal:
        for record in records:
            journal.append(record)
    content = path.read_bytes()
    for size in range(len(content) + 1):
        path.write_bytes(content[:size])
        whole = records[: content[:size].count(b"}")]
        assert read_journal(path) == whole
        with Journal(path) as journal:
            journal.append({"n": 3})
        assert read_journal(path) == [*whole, {"n": 3}]


def test_damage_before_the_last_line_is_reported_and_left_alone(tmp_path):
    path, content = tmp_path / "log.jsonl", b'{"n": 1}\n{"n\n{"n": 3}\n'
    path.write_bytes(content)
    with pytest.raises(GraphCertError, match="Line 2"), Journal(path):
        pass
    assert path.read_bytes() == content


def test_there_is_one_writer_at_a_time(tmp_path):
    path = tmp_path / "log.jsonl"
    with Journal(path), pytest.raises(GraphCertError, match="Another process"), Journal(path):
        pass
    with Journal(path) as journal:
        assert journal.records == []

"""Bytes come back as the text that was saved, however little it is like prose."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcert import GraphCertError, load
from graphcert._readers.text import decode
from tests.readers.writers import write

# Scored as prose, each of these is taken for another encoding, or for no text at all.
WESTERN = ["Søren,1\n", "µ\n", "© €\n", "Ã,±\nÃ,±", "Ñ\tÑ\tÑ\n" * 300, "1,2\n" * 9000 + "é,3\n"]
MARKED = ["utf-8-sig", "utf-16", "utf-32"]


@pytest.mark.parametrize("text", WESTERN, ids=range(len(WESTERN)))
@pytest.mark.parametrize("encoding", ["utf-8", *MARKED, "cp1252"])
def test_encodings_that_need_no_option(text, encoding):
    assert decode(text.encode(encoding), "f") == (text, encoding == "cp1252")


@pytest.mark.parametrize("text", WESTERN, ids=range(len(WESTERN)))
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_needs_the_option(text, encoding):
    with pytest.raises(GraphCertError, match=r"encoding=.*--encoding"):
        decode(text.encode(encoding), "f")
    assert decode(text.encode(encoding), "f", encoding) == (text, False)


@pytest.mark.parametrize("encoding", ["utf-8", *MARKED])
def test_an_empty_file(encoding):
    assert decode("".encode(encoding), "f") == ("", False)


@given(st.text(st.sampled_from("ab1 ,\t\n±§Ãÿ€řЖ東😀─")), st.sampled_from(["utf-8", *MARKED]))
def test_any_unicode_text(text, encoding):
    assert decode(text.encode(encoding), "f") == (text, False)


@pytest.mark.parametrize("encoding", ["windows-1251", "KOI8-R", "Shift_JIS"])
def test_xml_may_declare_its_encoding(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><node id="Иван"/>'
    assert decode(text.encode(encoding), "f") == decode(text.encode(), "f") == (text, False)


def test_xml_that_was_saved_again_as_windows_1252():
    text = '<?xml version="1.0" encoding="UTF-8"?><node id="Søren"/>'
    assert decode(text.encode("cp1252"), "f") == (text, True)


def test_only_a_byte_order_mark_overrules_the_option():
    assert decode("é".encode(), "f", "latin-1") == ("Ã©", False)
    for encoding in MARKED:
        assert decode("é".encode(encoding), "f", "latin-1") == ("é", False)


def test_windows_1252_is_noted(tmp_path):
    data = load(write(tmp_path / "g.csv", "source,target\nSøren,Åse\n".encode("cp1252")))
    assert data[0].node_ids.tolist() == ["Søren", "Åse"]
    assert "as Windows-1252" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (b"a,\x81\n", None, "not UTF-8 or Windows-1252.*--encoding"),
        (b"\xef\xbb\xbfa,\xe9\n", None, "not readable text"),
        ("ab".encode("utf-16") + b"c", None, "not utf-16"),
        ("é".encode(), "ascii", "not ascii"),
        (b'<?xml version="1.0" encoding="ascii"?><a id="\xe9"/>', None, "not UTF-8 or ascii"),
        (b"a,b\n", "nonsense", "unknown encoding"),
        (b"a,b\nc,\0\n", None, "line 2: this is binary data"),
    ],
)
@pytest.mark.parametrize("guess", [None, "latin-1", "utf-8"])
def test_refusals_name_the_cause_whatever_a_detector_guesses(
    content, encoding, cause, guess, monkeypatch
):
    detector = guess and SimpleNamespace(detect=lambda _: {"encoding": guess})
    monkeypatch.setattr("bs4.dammit.chardet_module", detector)
    with pytest.raises(GraphCertError, match=cause):
        decode(content, "f", encoding)

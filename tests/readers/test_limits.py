"""Files that are damaged, or ask for too much."""

import gzip
import io
import zipfile

import numpy as np
import pytest

from graphcert import GraphCertError, load
from graphcert._readers.limits import LIMITS
from tests.readers.writers import write


def pickled():
    stream = io.BytesIO()
    np.save(stream, np.array([{}, {}]), allow_pickle=True)
    return stream.getvalue()


def huge_array():
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


MARKET = "%%MatrixMarket matrix coordinate pattern general\n"
REFUSED = {
    "entity.graphml": ('<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entities"),
    "deep.graphml": ("<graphml>" + "<a>" * 5000, "nesting"),
    "deep.gml": ("a [ " * 5000, "nesting"),
    "deep.json": ("[" * 50_000 + "]" * 50_000, "nesting"),
    "objects.npy": (pickled(), "pickled"),
    "g.pkl": (b"\x80\x04", "pickle"),
    "huge.npy": (huge_array(), "not a whole"),
    "huge.mtx": (f"{MARKET}{10**12} {10**12} 0\n", "limit"),
    "huge.s6": (":~~~~~~~~\n", "limit"),
    "huge.txt": (f"1\n{10**12} 0\n0 0\n", "ends before"),
    "short.mtx": (f"{MARKET}3 3 2\n1 2\n", "line 2"),
    "outside.mtx": (f"{MARKET}% note\n3 3 2\n1 2\n1 4\n", "line 5"),
    "stray.gml": ("graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ]\n]", "line 3"),
    "twice.graphml": (
        '<graphml><graph>\n<node id="a"/>\n<node id="a"/></graph></graphml>',
        "line 3",
    ),
    "cut.csv.gz": (gzip.compress(b"1,2\n" * 99)[:-9], "new copy"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(GraphCertError, match=f"{name}.*{cause}"):
        load(write(tmp_path / name, content))


def test_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes in one unpacked file", 1000)
    with zipfile.ZipFile(tmp_path / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("g.csv", "1,2\n" * 1000)
    for path in (tmp_path / "g.zip", write(tmp_path / "g.csv.gz", gzip.compress(b"1,2\n" * 1000))):
        with pytest.raises(GraphCertError, match="limit of 1,000 bytes"):
            load(path)

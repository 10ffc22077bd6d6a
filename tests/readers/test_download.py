"""Downloads, from a server that the tests start on this machine."""

import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from graphcert._readers import download
from tests.builders import sparse_or_dense, write_tu


def damaged(archive):
    """It still opens, and only a checksum shows the damage."""
    at = archive.index(b".txt") + 8
    return archive[:at] + bytes([archive[at] ^ 255]) + archive[at + 1 :]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Each request meets the next of its `faults`."""
    folder = write_tu(tmp_path / "source/TOY", sparse_or_dense(4))
    archive = Path(shutil.make_archive(tmp_path / "source/TOY", "zip", folder)).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            fault = server.faults.pop(0) if server.faults else None
            if self.path != "/TOY.zip" or isinstance(fault, int):
                self.send_error(fault or 404)
                return
            if isinstance(fault, threading.Barrier):
                fault.wait(10)
            if fault == "silence":
                over.wait(10)
            if fault in ("hang up", "silence"):
                return
            body = {"page": b"<html>Log in</html>", "damage": damaged(archive)}.get(fault, archive)
            self.send_response(200)
            if fault != "cut unseen":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault in ("cut", "cut unseen") else body)

        def log_message(self, *_):
            pass

    server, over = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.requests, server.faults, server.archive = [], [], archive
    server.cached = tmp_path / "cache/TOY.zip"
    monkeypatch.setattr(download, "_PAUSES", (0,) * 4)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("GRAPHCERT_TU_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("GRAPHCERT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield server
    over.set()
    server.shutdown()
    server.server_close()


def test_the_second_call_comes_from_the_cache(server):
    assert load("TOY").classes == load("TOY").classes == {"dense": 2, "sparse": 2}
    assert server.requests == ["/TOY.zip"]


def test_an_unknown_name(server, cli):
    status, _, err = cli("inspect", "TYO")
    assert status == 2
    assert "no TU data set of that name" in err


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        ("cut", "the transfer was cut", 4),
        ("hang up", "the transfer was cut", 4),
        ("cut unseen", "arrived cut or damaged", 4),
        ("damage", "arrived cut or damaged", 4),
        (503, "the server answered with error 503", 4),
        (403, "the server refused, with error 403", 1),
        ("page", "no zip file", 1),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(server, fault, cause, tries):
    server.faults = [fault] * 4
    with pytest.raises(GraphCertError, match=f"{cause}.*put it at") as caught:
        load("TOY")
    assert (len(server.requests), "offline" in str(caught.value)) == (tries, False)
    assert not list(server.cached.parent.glob("*"))


def test_what_may_pass_is_tried_again(server, monkeypatch):
    monkeypatch.setattr(download, "_TIMEOUT", 0.2)
    monkeypatch.setattr(download, "_PAUSES", (0,) * 9)
    server.faults = ["cut", 503, "silence", "damage"]
    assert len(load("TOY")) == 4
    assert server.cached.read_bytes() == server.archive


def test_a_server_out_of_reach(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GRAPHCERT_TU_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(GraphCertError, match=r"cannot be reached.*offline"):
            load("TOY")


def test_a_cache_that_cannot_be_written(server):
    server.cached.parent.write_text("a file is in its way")
    with pytest.raises(GraphCertError, match=r"Cannot write .*TOY.zip.*GRAPHCERT_CACHE"):
        load("TOY")


@pytest.mark.parametrize("spoil", [damaged, lambda archive: archive[:-30], lambda _: b""])
def test_a_damaged_file_does_not_stay_in_the_cache(server, spoil):
    server.cached.parent.mkdir()
    server.cached.write_bytes(spoil(server.archive))
    with pytest.warns(GraphCertWarning, match="is damaged"):
        assert len(load("TOY")) == 4
    server.cached.write_bytes(spoil(server.archive))
    server.faults = [403]
    with pytest.warns(GraphCertWarning), pytest.raises(GraphCertError, match="403"):
        load("TOY")
    assert not server.cached.exists()


@pytest.mark.skipif(os.name != "posix", reason="needs modes of files")
def test_others_may_read_what_is_cached(server):
    before = os.umask(0o002)
    try:
        load("TOY")
    finally:
        os.umask(before)
    assert server.cached.stat().st_mode & 0o777 == 0o664


def test_downloads_at_the_same_time(server):
    server.faults = [threading.Barrier(4)] * 4
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda name: download.fetch(name).read_bytes(), ["TOY"] * 4))
    assert found == [server.archive] * 4
    assert list(server.cached.parent.iterdir()) == [server.cached]


@pytest.mark.parametrize("source", ["TOY.zip", "data/TOY", "./TOY", "TOY/", Path("TOY")])
def test_a_path_is_never_downloaded(server, source):
    with pytest.raises(GraphCertError, match="does not exist"):
        load(source)
    assert not server.requests

"""Downloads, from a server that the tests start on this machine."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from graphcert import GraphCertError, load
from tests.builders import sparse_or_dense, write_tu


@pytest.fixture
def server(tmp_path, monkeypatch):
    folder = write_tu(tmp_path / "source/TOY", sparse_or_dense(4))
    archive = Path(shutil.make_archive(tmp_path / "source/TOY", "zip", folder)).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            if self.path not in ("/TOY.zip", "/PAGE.zip"):
                self.send_error(404)
                return
            body = archive if self.path == "/TOY.zip" else b"<html>Please log in</html>"
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if server.cuts else body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.cuts = [], False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("GRAPHCERT_TU_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("GRAPHCERT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def test_the_second_call_comes_from_the_cache(server):
    assert load("TOY").classes == load("TOY").classes == {"dense": 2, "sparse": 2}
    assert server.requests == ["/TOY.zip"]


def test_an_unknown_name(server, cli):
    status, _, err = cli("inspect", "TYO")
    assert status == 2
    assert "no TU data set of that name" in err


def test_a_cut_connection_leaves_nothing_in_the_cache(server, tmp_path):
    server.cuts = True
    with pytest.raises(GraphCertError, match=r"connection failed.*put it at"):
        load("TOY")
    assert not list((tmp_path / "cache").iterdir())
    server.cuts = False
    assert len(load("TOY")) == 4


def test_a_web_page_is_not_cached(server, tmp_path):
    with pytest.raises(GraphCertError, match="not a whole zip"):
        load("PAGE")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("source", ["TOY.zip", "data/TOY", "./TOY", "TOY/", Path("TOY")])
def test_a_path_is_never_downloaded(server, source):
    with pytest.raises(GraphCertError, match="does not exist"):
        load(source)
    assert not server.requests

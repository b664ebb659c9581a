import hashlib
import http.server
import threading

import pytest

from cgan_jax.air.readers import madrid
from cgan_jax.errors import UserError


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            if self.server.requests <= self.server.stalls:
                self.rfile.read()  # until the client gives up
                return
            self.send_response(200 if self.path == "/a.csv" else 404)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(b"hours")

    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / name)
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests = running.stalls = 0
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def mirror(folder, server, name, content):
    entry = f"{name}\t{hashlib.sha256(content).hexdigest()}\thttp://127.0.0.1:{server.server_port}/{name}"
    (folder / "mirror.tsv").write_text(f"name\tsha256\turl\n{entry}\n")
    return folder / "mirror.tsv"


def test_files_are_downloaded_once(tmp_path, server):
    for _ in range(2):
        assert [file.read_bytes() for file in madrid.download(mirror(tmp_path, server, "a.csv", b"hours"))] == [
            b"hours"
        ]
    assert server.requests == 1


def test_a_stall_is_tried_again(tmp_path, server, monkeypatch):
    monkeypatch.setattr(madrid, "TIMEOUT_SECONDS", 0.5)
    server.stalls = 1
    (file,) = madrid.download(mirror(tmp_path, server, "a.csv", b"hours"))
    assert file.read_bytes() == b"hours"


@pytest.mark.parametrize(("name", "content"), [("a.csv", b"other bytes"), ("missing.csv", b"hours")])
def test_a_failed_download_keeps_nothing_and_gives_both_ways_out(tmp_path, server, name, content):
    with pytest.raises(UserError, match=r"(?s)CGAN_JAX_DATA.*example"):
        madrid.download(mirror(tmp_path, server, name, content))
    assert not list((tmp_path / "cgan-jax").iterdir())

import hashlib
import http.server
import threading
from functools import partial
from unittest import mock

import pytest

from dnnuo_tf.data import load_omniglot
from dnnuo_tf.data.datasets.cache import cache_folder, download, locate


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DNNUO_DATA", str(tmp_path / "nested" / "cache"))
    return tmp_path / "nested" / "cache"


@pytest.fixture
def published(tmp_path):
    (tmp_path / "published.bin").write_bytes(b"data")
    return tmp_path / "published.bin"


def test_the_default_folder_is_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("DNNUO_DATA")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == tmp_path / ".cache" / "dnnuo_tf"


def test_an_explicit_path_never_falls_back_on_the_cache(published, cache):
    fetch = mock.Mock()
    assert locate(str(published), "a.bin", fetch) == published
    with pytest.raises(FileNotFoundError, match=r"Received: path=.*missing"):
        locate(published.with_name("missing"), "a.bin", fetch)
    assert not fetch.called
    assert not cache.exists()


def test_downloads_once(published, cache):
    digest = hashlib.sha256(b"data").hexdigest()
    fetch = partial(download, published.as_uri(), sha256=digest)
    assert locate(None, "a.bin", fetch).read_bytes() == b"data"
    published.unlink()
    modified = cache.stat().st_mtime_ns
    assert locate(None, "a.bin", fetch) == cache / "a.bin"
    assert cache.stat().st_mtime_ns == modified
    assert list(cache.iterdir()) == [cache / "a.bin"]


def test_an_interrupted_fetch_leaves_nothing(cache):
    def fetch(target):
        target.write_bytes(b"da")
        assert not (cache / "a.bin").exists()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        locate(None, "a.bin", fetch)
    assert not list(cache.iterdir())


def test_a_failed_download_says_what_to_do(tmp_path):
    with pytest.raises(OSError, match=r"a\.bin.*DNNUO_DATA.*file://.*gone"):
        locate(None, "a.bin", partial(download, (tmp_path / "gone").as_uri()))


def test_a_wrong_digest_is_not_cached(published, cache):
    with pytest.raises(OSError, match="does not match"):
        locate(None, "a.bin", partial(download, published.as_uri(), sha256="00"))
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("length", "body"),
    [(900, b"PK\3\4"), (9, b"<!doctype")],
    ids=["short", "a web page"],
)
def test_a_wrong_reply_is_not_cached(cache, monkeypatch, length, body):
    class Reply(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Reply) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.zip"
        with pytest.raises(OSError, match=f"Downloading {url} failed"):
            locate(None, "a.zip", partial(download, url, check=load_omniglot))
    assert not list(cache.iterdir())

"""Downloads from a server on loopback, and the cache of prepared arrays."""

import hashlib
import http.server
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fbgym
from fbgym.datasets import download
from fbgym.datasets.cache import prepared
from fbgym.datasets.locate import Dataset, locate, read_bytes

CONTENT = np.random.default_rng(0).bytes(50_000)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FBGYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FBGYM_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSES", (0, 0, 0, 0))
    return tmp_path / "cache"


@pytest.fixture
def server():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.dat", CONTENT)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(served.archive)))
            self.end_headers()
            self.wfile.write(served.spoil(served.archive))

    served = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    served.archive, served.requests, served.spoil = buffer.getvalue(), 0, lambda data: data
    url, digest = f"http://127.0.0.1:{served.server_port}/toy.zip", hashlib.sha256(served.archive)
    served.dataset = Dataset("Toy", "Simulated", "toy", ("table.dat",), url, digest.hexdigest())
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    yield served
    served.shutdown()
    served.server_close()


def fetch(dataset, data_dir=None):
    return read_bytes(locate(dataset, data_dir), "table.dat")


def test_a_data_set_is_downloaded_once_with_a_progress_bar(server, capsys):
    assert fetch(server.dataset) == fetch(server.dataset) == CONTENT
    assert server.requests == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:999], lambda data: data[::-1]], ids=["cut off", "altered"]
)
def test_a_bad_download_leaves_nothing_behind_and_the_next_succeeds(server, cache, spoil):
    server.spoil = spoil
    with pytest.raises(fbgym.DataNotFoundError, match=r"(?s)Could not download Toy.*data_dir"):
        fetch(server.dataset)
    assert not list((cache / "downloads").iterdir())
    server.spoil = lambda data: data
    assert fetch(server.dataset) == CONTENT


def test_no_network_says_where_to_put_the_file(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(fbgym.DataNotFoundError, match=r"toy\.zip yourself.*FBGYM_DATA"):
        fetch(server.dataset)


def test_a_damaged_download_is_fetched_again(server, cache):
    fetch(server.dataset)
    (cache / "downloads" / "toy.zip").write_bytes(server.archive[:-40])
    assert fetch(server.dataset) == CONTENT


def test_several_downloads_at_once_all_succeed(server):
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(fetch, [server.dataset] * 4)) == {CONTENT}


def test_a_users_copy_is_taken_before_any_download(server, tmp_path, monkeypatch):
    (tmp_path / "toy.zip").write_bytes(server.archive)
    assert fetch(server.dataset, tmp_path) == CONTENT
    monkeypatch.setenv("FBGYM_DATA", str(tmp_path))
    assert fetch(replace(server.dataset, sha256="another")) == CONTENT
    assert server.requests == 0


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data[:99] + b"x" + data[100:]]
)
def test_a_users_damaged_zip_is_named(server, tmp_path, damage):
    (tmp_path / "mine.zip").write_bytes(damage(server.archive))
    with pytest.raises(fbgym.DataError, match=r"mine\.zip"):
        fetch(server.dataset, tmp_path / "mine.zip")


def build():
    return {"numbers": np.arange(300)}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_any_damage_to_a_prepared_file_is_mended(cache, place, cut):
    prepared("toy-1", "key", build)
    [path] = (cache / "prepared").iterdir()
    stored = bytearray(path.read_bytes())
    stored[int(place * len(stored))] ^= 1
    path.write_bytes(stored[: int(place * len(stored))] if cut else stored)
    np.testing.assert_equal(prepared("toy-1", "key", build), build())
    np.testing.assert_equal(prepared("toy-1", "key", pytest.fail), build())


def test_two_that_prepare_at_once_both_get_whole_arrays(cache):
    both_building = threading.Barrier(2)

    def build_together():
        both_building.wait(timeout=30)
        return build()

    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: prepared("toy-1", "key", build_together), range(2)))
    np.testing.assert_equal([*results, prepared("toy-1", "key", pytest.fail)], [build()] * 3)
    assert len(list((cache / "prepared").iterdir())) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(cache, caplog):
    cache.write_text("a file is in the way")
    np.testing.assert_equal(prepared("toy-1", "key", build), build())
    assert "FBGYM_CACHE" in caplog.text

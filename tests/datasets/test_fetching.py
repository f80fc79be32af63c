"""Downloads from a server on loopback, and the cache of prepared arrays."""

import hashlib
import http.server
import io
import re
import shutil
import ssl
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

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
            fault = served.faults.pop(0) if served.faults else 200
            if fault == "hang up":
                return
            self.send_response(fault if isinstance(fault, int) else 200)
            if fault != "cut, of unknown length":
                self.send_header("Content-Length", str(len(served.archive)))
            self.end_headers()
            self.wfile.write(served.spoil(served.archive)[: 999 if "cut" in str(fault) else None])

    served = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    served.archive, served.requests, served.spoil = buffer.getvalue(), 0, lambda data: data
    served.faults = []  # what to do in place of the next answers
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


@pytest.mark.parametrize(
    "faults", [[503], [429, 500, 502, 504], ["hang up"], ["cut", "cut"], ["cut, of unknown length"]]
)
def test_a_busy_server_or_a_cut_connection_is_tried_again(server, faults):
    server.faults = list(faults)
    assert fetch(server.dataset) == CONTENT
    assert server.requests == len(faults) + 1


@pytest.mark.parametrize(("status", "n_requests"), [(404, 1), (403, 1), (503, 5)])
def test_a_lasting_failure_is_given_up_and_named(server, status, n_requests):
    server.faults = [status] * 9
    with pytest.raises(fbgym.DataNotFoundError, match=str(status)):
        fetch(server.dataset)
    assert server.requests == n_requests


def test_a_file_that_its_makers_replaced_is_fetched_only_twice(server):
    with pytest.raises(fbgym.DataNotFoundError, match="does not match"):
        fetch(replace(server.dataset, sha256="0" * 64))
    assert server.requests == 2


def test_an_expired_certificate_is_named_and_a_copy_in_the_named_folder_is_used(
    server, tmp_path, monkeypatch
):
    if shutil.which("openssl") is None:
        pytest.skip("needs openssl, to make a certificate")
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        "req -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out request.pem",
        "x509 -req -in request.pem -signkey key.pem -days 0 -extfile names -out expired.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "expired.pem", tmp_path / "key.pem")
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "expired.pem"))
    dataset = replace(server.dataset, url=server.dataset.url.replace("http:", "https:"))

    with pytest.raises(fbgym.DataNotFoundError, match="certificate has expired") as refusal:
        fetch(dataset)
    assert dataset.sha256 in str(refusal.value)
    copy = Path(re.search("put it in (.*), where", str(refusal.value))[1], "toy.zip")
    copy.write_bytes(server.archive[:-1])
    with pytest.raises(fbgym.DataNotFoundError, match="that is here has another checksum"):
        fetch(dataset)
    copy.write_bytes(server.archive)
    assert fetch(dataset) == CONTENT
    assert server.requests == 0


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

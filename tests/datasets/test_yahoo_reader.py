import gzip
import os
import pickle
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.r6a import ODD_ARTICLE, article_features, simulate_day
from fbgym.datasets.yahoo import r6a_day, r6a_scan
from fbgym.datasets.yahoo.files import file_name, find_days
from fbgym.datasets.yahoo.r6a import load_yahoo, prepared_events
from fbgym.errors import DataError, DataNotFoundError, SettingError

DAYS = {day: simulate_day(day, n_events) for day, n_events in {1: 1500, 2: 900, 3: 700}.items()}
TEXT = b"".join(DAYS[1].texts())
LINES = TEXT.splitlines(keepends=True)
R6B_LINE = b"1317513291 id-560620 0 |user 1 9 11 13 |id-552077 |id-555224 |id-560620\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FBGYM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FBGYM_DATA", raising=False)
    return tmp_path / "cache" / "prepared"


@pytest.fixture
def folder(tmp_path):
    for day in (3, 1, 2):
        DAYS[day].write(tmp_path / "data", packed=day != 2, level=1)
    return tmp_path / "data"


@pytest.fixture
def load_text(tmp_path):
    def load(content, suffix=""):
        (tmp_path / file_name(1).replace(".gz", suffix)).write_bytes(content)
        return load_yahoo(tmp_path, n_groups=7)

    return load


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that are parsed."""
    names, read_day = [], r6a_day.read_day
    monkeypatch.setattr(
        r6a_day, "read_day", lambda path, append: names.append(path.name) or read_day(path, append)
    )
    return names


def column(log, name):
    return np.concatenate([getattr(events, name) for events in log.blocks])


def assert_holds(log, days):
    for name in ("clicks", "user_features"):
        expected = np.concatenate([getattr(day, name) for day in days])
        np.testing.assert_array_equal(column(log, name), expected)
    shown = np.concatenate([day.shown for day in days])
    np.testing.assert_array_equal(log.item_ids[column(log, "shown")], shown)
    pools = [log.item_ids[row[row >= 0]].tolist() for row in log.pools[column(log, "pools")]]
    assert pools == [sorted(day.pools[pool]) for day in days for pool in day.pool_of_event]
    assert log.n_events == len(shown)


def test_gzipped_and_plain_days_are_read_in_date_order(folder):
    log = load_yahoo(folder, n_groups=7)
    assert_holds(log, DAYS.values())
    np.testing.assert_allclose(log.item_features, list(map(article_features, log.item_ids)), 1e-6)
    assert len(np.unique(log.item_features, axis=0)) < len(log.item_ids)
    assert log.notes[0] == "Only days [1, 2, 3] of R6A's 10 are at hand."


def test_a_line_is_read_by_index(load_text):
    log = load_text(
        b"1241160900 7 1 |user 2:0.1 3:0 4:2e-01 5:0.3 6:0.4 1:1.0 |9 6:0.5 1:1 |7 3:5e-04 1:1\n"
    )
    np.testing.assert_allclose(column(log, "user_features"), [[1, 0.1, 0, 0.2, 0.3, 0.4]], 1e-6)
    assert log.item_ids.tolist() == [7, 9]
    assert log.item_features.tolist() == [[1, 0, 0.0005, 0, 0, 0], [1, 0, 0, 0, 0, 0.5]]


@pytest.mark.parametrize("feature", [b"7:1.000000", b"0:1.0", b"1:1.000000", b"4:1"])
def test_article_109528_keeps_its_events_and_its_place_in_pools(load_text, feature):
    log = load_text(TEXT.replace(b"7:1.000000", feature))
    assert ODD_ARTICLE in DAYS[1].shown
    assert_holds(log, [DAYS[1]])
    assert log.notes[-1].endswith("stay in their pools, with 0 for those: 109528.")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(TEXT.replace(b"\n", b" \n\n"), id="empty rows"),
        pytest.param(TEXT.replace(b" ", b"\t"), id="tabs"),
        pytest.param(TEXT.rstrip(), id="no final newline"),
        pytest.param(b"\xef\xbb\xbf" + TEXT, id="byte order mark"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_log(load_text, content):
    clean, other = load_text(TEXT), load_text(content)
    assert (other.digest, other.notes) == (clean.digest, clean.notes)


def test_a_gzip_of_several_parts_is_read_whole(load_text):
    parts = gzip.compress(TEXT[:9999], 1) + gzip.compress(TEXT[9999:], 1)
    assert_holds(load_text(parts, ".GZ"), [DAYS[1]])


def test_a_pool_may_come_in_another_order_on_every_line(load_text):
    rng, lines = np.random.RandomState(0), []
    for line in LINES:
        start, user, *pool = line.rstrip().split(b" |")
        lines.append(b" |".join([start, user, *rng.permutation(pool)]) + b"\n")
    assert load_text(b"".join(lines)).digest == load_text(TEXT).digest


def test_unusable_lines_are_dropped_and_counted_by_cause(load_text):
    line = LINES[0]
    start, user, pool = line.split(b" |", 2)
    bad = [
        b"a title\n",
        line[:18] + b"2" + line[19:],
        line.replace(b"|user 2:", b"|user 3:"),
        line.replace(b"|user 2:0.", b"|user 2:7."),
        line.replace(b"|user 2:", b"|user 2:nan"),
        start + b" |" + user + b"\n",
        line.rstrip() + b" |" + pool,
        line.rstrip() + b" " + line,
        line.rstrip() + b" |5 2:x\n",
        line[:11] + b"999999" + line[17:],
    ]
    log = load_text(b"".join(LINES[:1000] + bad + LINES[1000:]))
    assert_holds(log, [DAYS[1]])
    assert [note.split(": dropped ")[1] for note in log.notes if "dropped" in note] == [
        "2 lines (first at line 1001): no time, article and click (0 or 1) at the start.",
        "3 lines (first at line 1003): the user's features are not 1 to 6, each from 0 to 1.",
        "4 lines (first at line 1006): the pool is missing, unreadable or repeats an article.",
        "1 line (first at line 1010): the shown article is not in the pool.",
    ]


def test_an_article_whose_features_change_keeps_its_first(load_text):
    visit = b"1 5 0 |user 1:1 2:0 3:0 4:0 5:0 6:1 |5 1:1 2:%.1f 3:0 4:0 5:0 6:0\n"
    log = load_text(visit % 0.5 + visit % 0.7)
    assert log.item_features[0, 1] == 0.5
    assert log.notes[-1] == "Articles whose features change keep their first full ones: 5."


@given(st.integers(0, 130), st.integers(0, 9), st.binary(max_size=9))
def test_damage_to_one_line_leaves_its_neighbours_alone(start, length, insertion):
    damaged = LINES[1][:start] + insertion + LINES[1][start + length :]
    fields, features = r6a_scan.scan(LINES[0] + damaged + LINES[2])
    assert len(fields) == 2 + damaged.count(b"\n")
    assert fields[[0, -1], r6a_scan.SHOWN].tolist() == DAYS[1].shown[[0, 2]].tolist()
    np.testing.assert_array_equal(features[[0, -1]], DAYS[1].user_features[[0, 2]])


@pytest.mark.parametrize(
    ("line", "kept"), [*product([1, 801], [5, 60, 104, 105, 175, 176, -9]), (801, 167), (801, -3)]
)
def test_a_plain_file_cut_within_a_line_is_refused(load_text, line, kept):
    content = b"".join(LINES[: line - 1]) + LINES[line - 1][:kept]
    with pytest.raises(DataError, match=f"20090501, line {line}: the file is cut off"):
        load_text(content)


def test_a_cut_off_gzip_is_refused_and_leaves_nothing_behind(load_text, cache):
    packed = gzip.compress(TEXT, 1)[:30_000]
    n_whole = zlib.decompressobj(31).decompress(packed).count(b"\n")
    with pytest.raises(DataError, match=f"20090501.gz, line {n_whole + 1}: the file is cut off"):
        load_text(packed, ".gz")
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n" + 9 * R6B_LINE, "line 2: this is R6B"),
        (b"".join(LINES[:3]) + 4 * b"x,y\n", "line 4: no time.* 4 of the first 7 lines"),
        (900_000 * b"x,y\n", "line 1: no time.* of the first 2..,... lines"),
        (b"", "line 1: the file is empty"),
        (bytes(200_000), "line 1: the line is longer than"),
    ],
    ids=["R6B", "mostly unusable", "refused early", "empty", "not text"],
)
def test_a_bad_file_gets_an_error_with_its_name_and_line(load_text, content, message):
    with pytest.raises(DataError, match=f"20090501, {message}"):
        load_text(content)


def test_a_gzip_that_fails_its_checksum_is_refused(load_text):
    with pytest.raises(DataError, match=r"20090501\.gz, line 1501: the file is damaged"):
        load_text(gzip.compress(TEXT, 1)[:-8] + bytes(8), ".gz")


def test_endlessly_different_pools_are_refused(load_text, monkeypatch):
    monkeypatch.setattr(r6a_day, "_MAX_POOL_ENTRIES", 100)
    with pytest.raises(DataError, match="pools differ in over 100 entries"):
        load_text(TEXT)


def test_a_folder_of_r6b_is_named_as_such(tmp_path):
    (tmp_path / "ydata-fp-td-clicks-v2_0.20111002.gz").write_bytes(gzip.compress(R6B_LINE))
    with pytest.raises(DataError, match=r"20111002\.gz, line 1: this is R6B"):
        load_yahoo(tmp_path)


def test_without_the_files_the_error_says_what_to_put_where(folder, tmp_path, monkeypatch):
    with pytest.raises(DataNotFoundError, match=r"20090501\.gz.*\$FBGYM_DATA/yahoo-r6a"):
        load_yahoo()
    monkeypatch.setenv("FBGYM_DATA", str(tmp_path))
    folder.rename(tmp_path / "yahoo-r6a")
    assert load_yahoo(n_groups=7).n_events == 3100
    with pytest.raises(DataNotFoundError, match="elsewhere"):
        load_yahoo(tmp_path / "elsewhere")


@pytest.mark.parametrize("days", [[3, 2], range(2, 4), ["2009-05-02", 20090503], np.array([2, 3])])
def test_days_are_chosen_by_number_or_date_and_keep_their_groups(folder, days):
    part, whole = load_yahoo(folder, days, 7), load_yahoo(folder, n_groups=7)
    assert_holds(part, [DAYS[2], DAYS[3]])
    np.testing.assert_array_equal(column(part, "users"), column(whole, "users")[1500:])
    np.testing.assert_array_equal(part.influence, whole.influence)


@pytest.mark.parametrize(
    ("days", "error", "message"),
    [
        (2, SettingError, r"days=\[2\] or days=\[1, 2\]"),
        ([], SettingError, "empty"),
        (["Friday"], SettingError, "a day of May 2009"),
        ([1, 5], DataNotFoundError, r"lacks ydata-fp-td-clicks-v1_0\.20090505\.gz"),
    ],
)
def test_bad_days_are_refused_before_any_reading(folder, reads, days, error, message):
    with pytest.raises(error, match=message):
        load_yahoo(folder, days)
    assert not reads


def test_each_file_is_read_once_until_it_changes(folder, reads):
    load_yahoo(folder, n_groups=7)
    load_yahoo(folder, n_groups=5)
    assert len(reads) == 3
    path = find_days(folder)[1].path
    path.write_bytes(path.read_bytes().replace(b" 0 |user", b" 1 |user"))
    assert column(load_yahoo(folder, [2], 7), "clicks").all()
    assert reads[3:] == [path.name]


def test_the_cache_takes_under_40_bytes_an_event(tmp_path, cache):
    simulate_day(1, 9000).write(tmp_path, packed=False)
    log = load_yahoo(tmp_path)
    assert sum(file.stat().st_size for file in cache.iterdir()) < 40 * 9000
    assert len(pickle.dumps(log.blocks)) < 9000 * 4


def test_an_interruption_loses_only_the_day_being_read(folder, cache, reads, monkeypatch):
    events = r6a_day._Day.events

    def interrupted(day, text):
        if "0502" in day.path.name and day.n_lines:
            raise KeyboardInterrupt
        return events(day, text)

    with monkeypatch.context() as patch:
        patch.setattr(r6a_day._Day, "events", interrupted)
        with pytest.raises(KeyboardInterrupt):
            load_yahoo(folder, n_groups=7)
    assert list(map(prepared_events, find_days(folder))) == [1500, None, None]
    assert not list(cache.glob("*.draft"))
    assert_holds(load_yahoo(folder, n_groups=7), DAYS.values())
    assert reads.count(file_name(1)) == 1


def test_a_killed_process_s_draft_is_cleared_and_a_live_one_is_not(folder, cache):
    cache.mkdir(parents=True)
    for name in ("old", "live"):
        (cache / f".{name}.rows.draft").touch()
    os.utime(cache / ".old.rows.draft", (0, 0))
    load_yahoo(folder, [1], 7)
    assert [path.name for path in cache.glob("*.draft")] == [".live.rows.draft"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
        lambda content: content.replace(b"109500", b"109499"),
    ],
    ids=["emptied", "cut", "one bit", "summary"],
)
def test_a_damaged_cache_is_prepared_anew(folder, cache, damage):
    digest = load_yahoo(folder, n_groups=7).digest
    for path in cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    log = load_yahoo(folder, n_groups=7)
    assert log.digest == digest
    assert_holds(log, DAYS.values())


def test_two_preparations_at_once_both_give_the_log(folder, monkeypatch):
    both_writing, read_day = threading.Barrier(2, timeout=60), r6a_day.read_day

    def in_step(path, append):
        both_writing.wait()
        return read_day(path, append)

    monkeypatch.setattr(r6a_day, "read_day", in_step)
    with ThreadPoolExecutor(2) as pool:
        for log in pool.map(lambda _: load_yahoo(folder, [1], 7), range(2)):
            assert_holds(log, [DAYS[1]])


def test_a_cache_that_cannot_be_written_or_has_vanished_is_named(folder, cache, monkeypatch):
    log = load_yahoo(folder, [1], 7)
    find_days(folder)[0].prepared_path().unlink()
    with pytest.raises(DataError, match="Make the environment again"):
        column(log, "clicks")
    monkeypatch.setenv("FBGYM_CACHE", str(folder / file_name(1)))
    with pytest.raises(DataError, match="Set FBGYM_CACHE"):
        load_yahoo(folder)

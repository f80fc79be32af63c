"""The two protocols, against the files read plainly."""

import shutil
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import fbgym
from fbgym.datasets.lastfm import LASTFM
from fbgym.tables.features import words
from tests.envs.playing import episode, rounds_of


def pairs(path):
    return {tuple(map(int, line.split()[:2])) for line in path.read_text().splitlines()[1:]}


def play(env):
    """An episode in the data's own ids, with the label of every candidate."""
    rounds = rounds_of(env)
    return env.user_ids[rounds.users], env.item_ids[rounds.items], rounds.rewards


@pytest.fixture(scope="module")
def listened(lastfm_folder):
    table = np.zeros((2101, 18746), dtype=bool)
    table[tuple(np.array(list(pairs(lastfm_folder / "user_artists.dat"))).T)] = True
    return table


def test_every_listen_is_planted_once_among_artists_that_the_user_never_heard(listened):
    users, artists, rewards = play(gym.make("LastFM-v0").unwrapped)
    np.testing.assert_array_equal(rewards, listened[users[:, None], artists])
    assert (rewards.sum(axis=1) == 1).all()
    assert len(set(zip(users, artists[rewards == 1], strict=True))) == len(users) == 92_834
    assert np.diff(np.sort(artists), axis=1).all()
    assert stats.chisquare(rewards.sum(axis=0)).pvalue > 1e-3


def test_strict_offers_each_user_each_of_the_top_artists_once(listened):
    users, artists, rewards = play(gym.make("LastFMStrict-v0").unwrapped)
    np.testing.assert_array_equal(rewards, listened[users[:, None], artists])
    assert np.diff(np.sort(users[:, None] * 20_000 + artists, axis=None)).all()
    assert artists.size == 1892 * 1250
    listeners, pool = listened.sum(axis=0), np.flatnonzero(np.bincount(artists.ravel()))
    assert len(pool) == 1250
    assert listeners[pool].min() >= np.delete(listeners, pool).max()


def test_the_graph_is_the_friendships(lastfm_folder):
    env = gym.make("LastFM-v0").unwrapped
    friends = env.problem.adjacency.toarray()
    listed = {tuple(pair) for pair in env.user_ids[np.argwhere(friends)].tolist()}
    assert listed == pairs(lastfm_folder / "user_friends.dat")
    expected = (friends + np.eye(1892)) / (friends.sum(axis=0) + 1)
    np.testing.assert_allclose(env.problem.influence.toarray(), expected)


def test_features_put_artists_of_a_genre_together(lastfm_folder):
    source = gym.make("LastFM-v0").unwrapped.source
    features = dict(zip(source.item_names, source.item_features, strict=True))
    assert features["Metallica"] @ features["Megadeth"] > 0.8
    assert features["Metallica"] @ features["Britney Spears"] < 0.2
    np.testing.assert_allclose(np.linalg.norm(source.item_features, axis=1), 1, rtol=1e-5)
    assert words("Rock'n_Roll  POST-punk") == ["rock", "n", "roll", "post", "punk"]


def test_a_short_episode_pays_only_for_a_listen(listened):
    env = gym.make("LastFMStrict-v0", horizon=3000)
    played = episode(env)
    users, artists = env.unwrapped.user_ids[played["user"]], env.unwrapped.item_ids[played["items"]]
    np.testing.assert_array_equal(played["reward"], listened[users, artists[:, 0]])
    np.testing.assert_allclose(played["baseline"], listened[users[:, None], artists].mean(axis=1))


def test_a_zip_of_a_copy_with_other_line_ends_gives_the_same_rounds(lastfm_folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "mine.zip", "w") as archive:
        for name in LASTFM.files:
            text = (lastfm_folder / name).read_bytes().replace(b"\r\n", b"\n").rstrip()
            archive.writestr(f"inner/{name}", text)
    mine = gym.make("LastFM-v0", data_dir=tmp_path / "mine.zip")
    assert fbgym.fingerprint(mine).matches(fbgym.fingerprint(gym.make("LastFM-v0")))


def test_a_file_cut_between_two_lines_is_refused(lastfm_folder, tmp_path):
    for name in LASTFM.files:
        shutil.copyfile(lastfm_folder / name, tmp_path / name)
    listens = tmp_path / "user_artists.dat"
    listens.write_bytes(b"".join(listens.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(fbgym.DataError, match=r"user_artists\.dat is damaged"):
        gym.make("LastFM-v0", data_dir=tmp_path)


def test_a_folder_without_the_files_names_what_it_lacks(tmp_path):
    with pytest.raises(fbgym.DataNotFoundError, match=r"lacks artists\.dat"):
        gym.make("LastFM-v0", data_dir=tmp_path)

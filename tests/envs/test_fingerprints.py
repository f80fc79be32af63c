"""An id is a promise. If one of these fails, the change needs a new version of the id."""

import json
from pathlib import Path

import gymnasium as gym
import pytest

import fbgym
from fbgym.envs.fingerprint import Fingerprint

PINNED = {
    env_id: Fingerprint(*parts)
    for env_id, parts in json.loads(
        Path(__file__).with_name("fingerprints.json").read_text()
    ).items()
}


@pytest.mark.parametrize("env_id", PINNED)
def test_the_rounds_are_those_that_were_released(env_id, request):
    if env_id.startswith("LastFM"):
        request.getfixturevalue("lastfm_folder")
    assert fbgym.fingerprint(gym.make(env_id)).matches(PINNED[env_id])


@pytest.mark.parametrize(
    "change",
    [{"noise": 0.101}, {"hidden": "bottom"}, {"world_seed": 1}, {"horizon": 20_001}],
    ids=str,
)
def test_a_fingerprint_notices_a_changed_argument(change):
    changed = fbgym.fingerprint(gym.make("SyntheticFactor-v0", **change))
    assert not changed.matches(PINNED["SyntheticFactor-v0"])

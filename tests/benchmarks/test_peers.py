import gymnasium as gym
import numpy as np
import pytest

import fbgym

for library in ("coba", "gittins", "mabwiser", "torch", "vowpalwabbit"):
    pytest.importorskip(library, reason="needs the extra `peers`")

from benchmarks.peers import __main__ as command  # noqa: E402
from benchmarks.peers import protocols  # noqa: E402
from benchmarks.peers.setups import PEERS  # noqa: E402
from benchmarks.workloads import play  # noqa: E402

SMALL = {"n_users": 3, "n_items": 40, "n_features": 6, "n_latent": 1, "n_candidates": 5}


def regret(agent, params):
    return play(agent, gym.make("SyntheticFactor-v0", **SMALL, horizon=400), **params)


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_learns_through_its_adapter(name):
    assert regret(PEERS[name].agent, PEERS[name].params) < 0.6 * regret("random", {})


def test_mabwiser_and_linucb_disjoint_make_the_same_picks_on_the_timed_batches():
    batches = protocols.Batches(1000)
    picks = batches.ours("linucb-disjoint", alpha_item=0.2)
    assert len(set(picks[-1])) > 10
    assert np.array_equal(picks, batches.mabwisers())


def test_the_tables_of_batches_and_slates_have_their_rows(capsys, public_data):
    public_data("kuairec")
    protocols.main(["--batches", "1", "--repeats", "1"])
    printed = capsys.readouterr().out
    for row in "`SyntheticDrift-v0`, in batches of 200", "`linucb`", "A slate of 5":
        assert f"| {row} | " in printed


def test_the_table_gives_evaluates_regret_and_the_speed_over_the_first_peer(capsys):
    command.main(["linucb", "gittins", "--world", "diverse", "--horizon", "200", "--repeats", "2"])
    lines = capsys.readouterr().out.replace(",", "").splitlines()[2:4]
    rows = {cells[1]: list(map(float, cells[3::2])) for cells in map(str.split, lines)}
    (rate, ratio, lost), (peers_rate, *_) = rows["`linucb`"], rows["`gittins`"]
    assert ratio == pytest.approx(rate / peers_rate, abs=0.01)
    runs = fbgym.evaluate("linucb", "SyntheticDiverse-v0", 2, env_kwargs={"horizon": 200})
    assert lost == round(runs["regret"].mean())

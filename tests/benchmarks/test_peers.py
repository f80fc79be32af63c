import gymnasium as gym
import pytest

import fbgym

for library in ("coba", "gittins", "vowpalwabbit"):
    pytest.importorskip(library, reason="needs the extra `peers`")

from benchmarks.peers import __main__ as command  # noqa: E402
from benchmarks.peers.agents import VowpalWabbit  # noqa: E402
from benchmarks.peers.setups import PEERS  # noqa: E402

SMALL = {"n_users": 3, "n_items": 40, "n_features": 6, "n_latent": 1, "n_candidates": 5}


def regret(agent, params):
    arguments = SMALL | {"horizon": 600}
    return fbgym.evaluate(agent, "SyntheticFactor-v0", 1, params, arguments)["regret"].item()


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_learns_through_its_adapter(name):
    assert regret(PEERS[name].agent, PEERS[name].params) < 0.6 * regret("random", {})


def test_reused_examples_teach_vowpal_wabbit_what_fresh_text_does():
    from vowpalwabbit import Workspace

    env = gym.make("SyntheticDiverse-v0", **SMALL)
    agent = fbgym.make_agent(VowpalWabbit, env.unwrapped.problem, personal=True)
    plain = Workspace("--cb_explore_adf --squarecb --gamma_scale 1000 --quiet -q ua")
    obs, _ = env.reset(seed=0)
    for _ in range(100):
        lines = [f"shared |u u{obs['user']}"] + [
            f"|a i{item} " + " ".join(f"f{at}:{x:.7f}" for at, x in enumerate(row))
            for item, row in zip(obs["items"], obs["features"], strict=True)
        ]
        action, chances = agent.act(obs), plain.predict(lines)
        assert agent._chances == pytest.approx(chances, abs=1e-4)
        following, reward, *_ = env.step(action)
        agent.update(obs, action, reward)
        lines[1 + action] = f"0:{-reward:.6f}:{chances[action]:.6g} {lines[1 + action]}"
        plain.learn(lines)
        obs = following


def test_the_table_gives_evaluates_regret_and_the_speed_over_the_first_peer(capsys):
    command.main(["linucb", "gittins", "--world", "diverse", "--horizon", "200", "--repeats", "2"])
    lines = capsys.readouterr().out.replace(",", "").splitlines()[2:4]
    rows = {cells[1]: list(map(float, cells[3::2])) for cells in map(str.split, lines)}
    (rate, ratio, lost), (peers_rate, *_) = rows["`linucb`"], rows["`gittins`"]
    assert ratio == pytest.approx(rate / peers_rate, abs=0.01)
    runs = fbgym.evaluate("linucb", "SyntheticDiverse-v0", 2, env_kwargs={"horizon": 200})
    assert lost == round(runs["regret"].mean())

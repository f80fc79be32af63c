import gymnasium as gym
import pytest

import fbgym

for library in ("coba", "gittins", "vowpalwabbit"):
    pytest.importorskip(library, reason="needs the extra `peers`")

from benchmarks.peers import __main__ as command  # noqa: E402
from benchmarks.peers.agents import VowpalWabbit  # noqa: E402
from benchmarks.peers.field import PEERS  # noqa: E402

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


def test_a_target_is_judged_against_the_faster_set_up_of_its_library(capsys):
    rates = {"linucb": 900.0, "club": 400.0, "gittins": 100.0, "gittins-users": 200.0}
    command.print_targets({("simulator", name): rate for name, rate in rates.items()})
    printed = capsys.readouterr().out
    assert "linucb | 5 × gittins-users | 4.50 | MISSED" in printed
    assert "club | 2 × gittins-users | 2.00 | met" in printed


def test_an_agent_brings_its_rivals_to_the_comparison(capsys):
    command.main(["linucb", "--world", "simulator", "--horizon", "50", "--repeats", "1"])
    rows = [
        line.split(" | ")[1] for line in capsys.readouterr().out.splitlines() if "| sim" in line
    ]
    assert rows == ["linucb", "gittins", "gittins-users", "linucb"]

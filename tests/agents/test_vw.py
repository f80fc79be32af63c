import subprocess
import sys

import numpy as np
import pytest

import fbgym
from tests.agents import plain

pytest.importorskip("vowpalwabbit", reason="needs the extra `vw`")


def test_its_probabilities_are_those_of_the_command_line(tmp_path):
    agent = fbgym.make_agent("vw", plain.problem(), gamma_scale=3.0, interactions="ua ca ci")
    ours, text = [], ""
    for obs, action, reward in plain.rounds(60):
        obs["items"][(action + 1) % plain.N_SLOTS] = -1
        obs["mask"] = (obs["items"] >= 0).astype(np.int8)
        shared = f"shared |u u{obs['user']} |c {written(agent.context_of(obs)[1:])}\n"
        lines = [
            f"|i i{item} |a {written(row)}\n" if item >= 0 else ""
            for item, row in zip(obs["items"], obs["features"], strict=True)
        ]
        text += f"{shared}{''.join(lines)}\n{shared}0:{-reward}:1 {lines[action]}\n"
        ours.append(agent.probabilities(obs)[obs["mask"] == 1])
        agent.update(obs, action, reward)
    (tmp_path / "rounds").write_text(text)
    command = [sys.executable, "-m", "vowpalwabbit", *agent.arguments, "-d", "rounds", "-p", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    predictions = (tmp_path / "out").read_text().split()[::2]  # the others are of labelled lines
    theirs = [
        [float(pair.split(":")[1]) for pair in sorted(line.split(","))] for line in predictions
    ]
    assert np.max(theirs) > 0.5  # it has learned something
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def written(values):
    return " ".join(f"{at}:{value}" for at, value in enumerate(values))


def test_it_picks_each_slot_as_often_as_its_probability_says():
    agent = fbgym.make_agent("vw", plain.problem(), gamma_scale=3.0)
    for obs, action, reward in plain.rounds(20):
        agent.update(obs, action, reward)
    picks = np.bincount([agent.act(obs) for _ in range(5000)], minlength=plain.N_SLOTS)
    np.testing.assert_allclose(picks / 5000, agent.probabilities(obs), atol=0.025)


def test_an_item_whose_features_change_is_described_afresh():
    agent = fbgym.make_agent("vw", plain.problem(), gamma_scale=3.0)
    for obs, action, reward in plain.rounds(20):
        agent.update(obs, action, reward)
    changed = obs | {"features": obs["features"][::-1]}
    assert not np.allclose(agent.probabilities(obs), agent.probabilities(changed), atol=0.01)


@pytest.mark.parametrize("interactions", ["ux", "u", "ua --save", 3])
def test_interactions_of_unknown_namespaces_are_refused(interactions):
    with pytest.raises(fbgym.SettingError, match="namespaces"):
        fbgym.make_agent("vw", plain.problem(), interactions=interactions)

import numpy as np
import pytest

import fbgym
from tests.agents import plain

torch = pytest.importorskip("torch", reason="needs the extra `neural`")

from fbgym_agents.neural.network import Activations, Network  # noqa: E402
from fbgym_agents.neural.optimiser import Optimiser  # noqa: E402
from fbgym_agents.neural_linear import LastLayer  # noqa: E402

SMALL = {"width": 6, "graph_dim": 2}
RIDGES = {"lambda_dense": 0.5, "lambda_user": 2.0, "lambda_item": 3.0}


def trained(name, n_rounds, **settings):
    agent = fbgym.make_agent(name, plain.problem(), **SMALL | settings)
    played = list(plain.rounds(n_rounds))
    for step in played:
        agent.update(*step)
    return agent, played


def by_autograd(agent, obs, slot):
    """f, h, and f's gradient in every weight, from the network's formula in double precision."""
    found = agent.activations(obs)
    c, x = torch.tensor(found.c).double(), torch.tensor(found.x[slot]).double()
    weights = torch.tensor(agent.network.weights).double().requires_grad_()
    u, v, [w], p, q = weights.split([len(c), len(x), 1, plain.N_USERS, plain.N_ITEMS])
    a, b = (p[obs["user"]] + c @ u).view(3, -1), (q[obs["items"][slot]] + x @ v).view(3, -1)
    h = torch.cat([(a + b)[0].relu(), (a + b)[1] ** 2 / 2, (a * b)[2]])
    (f := h @ w).backward()
    return f.item(), h.detach().numpy(), weights.grad.numpy()


def test_the_bound_and_the_precisions_follow_autograds_gradients():
    agent, _ = trained("neural-ucb", 0, alpha=0.7, **RIDGES)
    n_dense = agent.context_size + plain.N_FEATURES + 2
    ridges = np.repeat([0.5, 2.0, 3.0], [n_dense, plain.N_USERS, plain.N_ITEMS])
    assert (agent.precisions == ridges[:, None]).all()
    agent, played = trained("neural-ucb", 100, alpha=0.7, **RIDGES)
    precisions = agent.precisions.astype(float)
    for obs, action, reward in played[:40]:  # across a step of training
        found = [by_autograd(agent, obs, slot) for slot in range(plain.N_SLOTS)]
        bounds = [f + 0.7 * np.sqrt((g**2 / precisions).sum()) for f, _, g in found]
        np.testing.assert_allclose(agent.scores(obs), bounds, rtol=1e-4, atol=1e-5)
        precisions += 18 * found[action][2] ** 2
        agent.update(obs, action, reward)
    np.testing.assert_allclose(agent.precisions, precisions, rtol=1e-4)


def test_neural_ts_draws_around_the_prediction_with_the_bounds_width():
    (ucb, played), (ts, _) = (trained(name, 70, alpha=0.4) for name in ("neural-ucb", "neural-ts"))
    obs = played[0][0]
    means = np.array([by_autograd(ts, obs, slot)[0] for slot in range(plain.N_SLOTS)])
    standard = (np.array([ts.scores(obs) for _ in range(4000)]) - means) / (ucb.scores(obs) - means)
    np.testing.assert_allclose(standard.mean(axis=0), 0, atol=0.07)
    np.testing.assert_allclose(np.cov(standard.T), np.eye(plain.N_SLOTS), atol=0.08)


def test_a_step_of_training_gets_the_gradient_of_the_squared_error(monkeypatch):
    agent, played = trained("neural-ucb", 64)
    summed = np.zeros(agent.network.weights.shape)
    monkeypatch.setattr(agent, "window", 1)  # all that it samples is then the newest round
    monkeypatch.setattr(Optimiser, "step", lambda _, __, rows, step: np.add.at(summed, rows, step))
    for step in played[:32]:
        agent.update(*step)
    played += played[:32]
    rewards = np.array([reward for *_, reward in played])
    targets, expected = (rewards - rewards.mean()) / rewards.std(), 0
    for at in [*range(64, 96), *[95] * (2 * 96 - 32)]:
        f, _, gradient = by_autograd(agent, *played[at][:2])
        expected += (f - targets[at]) * gradient
    np.testing.assert_allclose(summed, expected, rtol=1e-3, atol=1e-3)


def test_the_optimiser_reaches_the_ridge_solution_of_a_quadratic_loss():
    network = Network(plain.problem(), np.random.default_rng(0), context_size=1, width=2)
    initial, ones = network.weights.copy(), np.ones((1, 6), np.float32)
    optimiser = Optimiser(network, 1.0, network.for_each_row(0.5, 2.0, 3.0))
    rows = network.rows_of(np.array([4, 4, 7]), np.array([9, 2, 9]))
    for user_row, item_row in rows[network.n_dense :].reshape(2, 3).T:
        shown = Activations(int(user_row), item_row[None], None, None, np.zeros(1), *[ones] * 3)
        optimiser.add_round(network.weights, shown, 0.0)
    for _ in range(1000):  # each time that a row is read, it adds ½ ‖row − 1‖² to the loss
        optimiser.step(network.weights, rows, network.weights[rows] - 1)
    reads = np.bincount(rows, minlength=len(initial))[:, None]
    ridges = np.repeat([0.5, 2, 3], [network.n_dense, plain.N_USERS, plain.N_ITEMS])[:, None]
    expected = (reads + ridges * initial) / (reads + ridges)
    np.testing.assert_allclose(network.weights, expected, atol=1e-4)


def test_a_reward_moves_its_two_embeddings_to_the_linearised_ridge_solution():
    agent, played = trained("neural-ucb", 1, **RIDGES)
    obs, action = played[0][0] | {"user": (played[0][0]["user"] + 1) % plain.N_USERS}, 0
    obs["items"] = (obs["items"][[played[0][1]] * plain.N_SLOTS] + 1) % plain.N_ITEMS  # both unseen
    before = agent.network.weights.copy()
    agent.update(obs, action, 100.0)  # the larger of two rewards is standardised to 1
    after, agent.network.weights = agent.network.weights, before
    f, _, gradient = by_autograd(agent, obs, action)
    rows = agent.network.rows_of(np.array([obs["user"]]), obs["items"][:1])[-2:]
    g = gradient[rows].ravel()
    expected = np.linalg.solve(np.outer(g, g) + np.diag(np.repeat([2, 3], 18)), g * (1 - f))
    np.testing.assert_allclose((after - before)[rows].ravel(), expected, atol=1e-6)


def test_neural_linears_last_layer_is_a_dense_solve_on_the_networks_hidden_units():
    # It is computed afresh at round 96, and then takes 24 rewards one by one.
    fixed = {"lambda_user": 1e9, "lambda_item": 1e9}  # so that no unit changes in between
    agent, played = trained("neural-linear", 120, alpha=0, lambda_output=4, refit_growth=1, **fixed)
    found = [by_autograd(agent, obs, action) for obs, action, _ in played]
    hidden, rewards = np.array([h for _, h, _ in found]), np.array([r for *_, r in played])
    known = [rewards[: max(96, count + 1)] for count in range(120)]
    targets = [(r - each.mean()) / each.std() for r, each in zip(rewards, known, strict=True)]
    prior_mean = agent.network.weights[agent.network.n_dense - 1]
    precision = hidden.T @ hidden + 4 * np.eye(18)
    layer = np.linalg.solve(precision, hidden.T @ targets + 4 * prior_mean)
    for obs, *_ in played[:3]:
        expected = [by_autograd(agent, obs, slot)[1] @ layer for slot in range(plain.N_SLOTS)]
        np.testing.assert_allclose(agent.scores(obs), expected, atol=1e-4)


def test_the_last_layers_draws_have_the_normal_inverse_gamma_posteriors_covariance():
    rng, layer = np.random.default_rng(0), LastLayer(3, ridge=2.0)
    hidden, targets = rng.normal(1, 1, (14, 3)), rng.normal(0, 3, 14)
    for h, target in zip(hidden, targets, strict=True):
        layer.add(h, target)
    precision = hidden.T @ hidden + 2 * np.eye(3)
    mean = np.linalg.solve(precision, hidden.T @ targets)
    shape, scale = 6 + 14 / 2, 6 + (targets @ targets - mean @ precision @ mean) / 2
    covariance = 0.5**2 * scale / (shape - 1) * np.linalg.inv(precision)
    draws = np.array([layer.sample(rng, 0.5) for _ in range(20_000)])
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.01)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.04 * covariance.max())


def test_the_units_of_features_and_rewards_do_not_matter():
    (agent, played), (other, _) = trained("neural-ucb", 70), trained("neural-ucb", 0)
    for obs, action, reward in played:
        scaled = obs | {"features": 50 * obs["features"] + 3}
        other.update(scaled, action, 100 * reward - 7)
    np.testing.assert_allclose(agent.scores(obs), other.scores(scaled), atol=1e-3)


def test_it_leaves_pytorchs_global_state_alone_and_learns_under_no_grad():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    usual, _ = trained("neural-ts", 64)
    with torch.no_grad():
        inside, _ = trained("neural-ts", 64)
    assert np.array_equal(usual.network.weights, inside.network.weights)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    "settings",
    [{"device": "abacus"}, {"device": "cuda:99"}, {"width": 5}, {"minibatch": 3}],
    ids=str,
)
def test_a_setting_that_cannot_work_is_refused_by_name(settings):
    with pytest.raises(fbgym.SettingError, match=next(iter(settings))):
        fbgym.make_agent("neural-linear", plain.problem(), **settings)

import numpy as np
import pytest

from cgan_jax.air.filling.autoregression import LAGS, Autoregression, Conditional


def test_the_banded_mean_and_draws_are_those_of_the_dense_gaussian(monkeypatch):
    monkeypatch.setattr("cgan_jax.air.filling.autoregression.CHUNK", 7)
    rng, hours, channels = np.random.default_rng(0), 20, 3
    filters = 0.2 * rng.standard_normal((LAGS + 1, channels, channels))
    filters[0] += np.eye(channels)
    model = Autoregression(filters, rng.standard_normal((hours, channels)), rng.uniform(0.5, 2, hours))
    scores, missing = rng.standard_normal((hours, channels)), rng.random((hours, channels)) < 0.3
    missing[[0, 9, 10, -1]] = True

    whole = sum(np.kron(np.eye(hours, k=-lag), matrix.T) for lag, matrix in enumerate(filters))
    mean = np.linalg.solve(whole, model.drive.ravel())
    root = np.linalg.inv(whole) * np.sqrt(model.variance.repeat(channels))
    covariance, gaps = root @ root.T, missing.ravel()
    gain = covariance[gaps][:, ~gaps] @ np.linalg.inv(covariance[~gaps][:, ~gaps])
    left = covariance[gaps][:, gaps] - gain @ covariance[~gaps][:, gaps]

    conditional = Conditional(model, missing)
    np.testing.assert_allclose(conditional.mean(scores), mean[gaps] + gain @ (scores.ravel() - mean)[~gaps], atol=1e-9)
    whitened = np.linalg.solve(np.linalg.cholesky(left), np.array([conditional.noise(rng) for _ in range(4000)]).T)
    np.testing.assert_allclose(np.cov(whitened), np.eye(gaps.sum()), atol=0.08)


def test_a_channel_that_follows_another_is_learnt_from_its_measured_hours_alone():
    rng = np.random.default_rng(0)
    leader = rng.standard_normal(8000)
    scores = np.column_stack([leader, 0.8 * np.roll(leader, 1) + 0.6 * rng.standard_normal(8000)])
    missing = np.zeros(scores.shape, bool)
    missing[3000:, 1] = True
    guessed = np.where(missing, 0, scores)
    conditional = Conditional(Autoregression.fit(guessed, missing, np.ones((8000, 1)), np.arange(2)), missing)
    assert np.polyfit(leader[2999:-1], conditional.mean(guessed), 1)[0] == pytest.approx(0.8, abs=0.05)
    assert conditional.noise(rng).std() == pytest.approx(0.6, abs=0.05)

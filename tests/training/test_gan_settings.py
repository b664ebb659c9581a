"""A GAN's usual settings and layers."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from stations import TINY, same_runs

import cgan_jax
from cgan_jax.errors import UserError
from cgan_jax.jobs import array_runs, plan
from cgan_jax.train import Program, blank_batch, epoch_inputs, start

SAMPLES = np.random.default_rng(0).gamma(4, size=(200, 4))


def first_step(**settings):
    """How far each network's middle layer moves in one step."""
    overrides = TINY | {f"train.{name}": value for name, value in settings.items()}
    model = array_runs(cgan_jax.Arrays.of(SAMPLES), None, overrides)
    gan, (run,) = model.method, model.start([0])
    before = start(gan, run.seed, blank_batch(gan, run, 1), run.rates)
    key, batch = jax.tree.map(lambda steps: steps[0], epoch_inputs(Program(gan, 1, 32), run, 1))
    after, _ = jax.jit(gan.step)(before, key, batch, run.rates)
    moves = jax.tree.map(lambda a, b: abs(a - b).max(), after[:2], before[:2])
    return [float(network["params"]["second"]["kernel"]) for network in moves]


def test_the_discriminator_has_its_own_learning_rate_and_a_sweep_of_it_is_one_batch():
    assert first_step() == pytest.approx([1e-3, 1e-3], rel=0.01)  # Adam's first step is its rate
    assert first_step(discriminator_learning_rate=2e-4) == pytest.approx([1e-3, 2e-4], rel=0.01)
    rates = [{"train.discriminator_learning_rate": rate} for rate in (None, 2e-4)]
    assert len(plan([array_runs(cgan_jax.Arrays.of(SAMPLES), None, TINY | rate) for rate in rates])) == 1


def halved_signs(rate):
    schedule = optax.warmup_cosine_decay_schedule(rate / 2, rate, 10, 1000)
    return optax.chain(optax.add_decayed_weights(0.0), optax.sign_sgd(schedule))


def test_an_own_optimiser_with_a_schedule_trains_both_networks_and_resumes(tmp_path):
    moves = first_step(optimiser=halved_signs, discriminator_learning_rate=4e-3)
    assert moves == pytest.approx([5e-4, 2e-3], rel=0.01)

    def fit(folder, epochs):
        overrides = TINY | {"train.optimiser": "optax:rmsprop", "train.epochs": epochs}
        return cgan_jax.fit(cgan_jax.Arrays.of(SAMPLES), workdir=tmp_path / folder, overrides=overrides, report=False)

    fit("resumed", 1)
    assert same_runs(fit("resumed", 2).runs, fit("unbroken", 2).runs)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"train.optimiser": "math:sqrt"}, "`train.optimiser` fails"), ({"train.beta1": 0.3}, "the built-in Adam")],
)
def test_what_does_not_go_with_an_own_optimiser_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.fit_arrays(SAMPLES, overrides=TINY | {"train.optimiser": "optax:sgd"} | overrides)


class Normalised(nn.Module):
    length: int
    channels: int

    @nn.compact
    def __call__(self, noise, condition, train):
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.5)(noise + 7)
        hidden = nn.Dropout(0.5, deterministic=not train)(hidden)
        samples = nn.SpectralNorm(nn.Dense(self.length * self.channels))(hidden, update_stats=train)
        return samples.reshape(-1, self.length, self.channels)


class Spectral(nn.Module):
    channels: int

    @nn.compact
    def __call__(self, sample, condition, train=False):
        assert sample.shape[1:] == (2, self.channels)
        hidden = nn.SpectralNorm(nn.Conv(4, (2,)))(sample, update_stats=train)
        hidden = nn.BatchNorm(use_running_average=not train)(hidden)
        return nn.Dropout(0.2, deterministic=not train)(hidden).mean((1, 2))


def test_flaxs_usual_layers_keep_their_statistics_resume_and_are_switched_off_in_sampling(tmp_path):
    data = cgan_jax.Arrays.of(np.random.default_rng(0).gamma(4, size=(200, 2, 3)))

    def fit(folder, epochs):
        overrides = TINY | {"model.generator": Normalised, "model.discriminator": Spectral, "train.epochs": epochs}
        return cgan_jax.fit(data, workdir=tmp_path / folder, overrides=overrides, report=False)

    fit("resumed", 1)
    model = fit("resumed", 2)
    assert same_runs(model.runs, fit("unbroken", 2).runs)
    weights, key, condition = model.params[0], jax.random.key(0), np.ones((5, 1))
    assert weights["batch_stats"]["BatchNorm_0"]["mean"] == pytest.approx(7, abs=0.5)
    plain = Normalised(2, 3).apply(weights, model.method.draw_noise(key, (5,)), condition, train=False)
    np.testing.assert_array_equal(model.method.sample(weights, key, condition), plain.reshape(5, 6))
    assert model.sample(9).shape == (9, 2, 3)

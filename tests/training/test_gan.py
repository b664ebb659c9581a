import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stations import hourly, record_of

from cgan_jax.air.days import days_of
from cgan_jax.batches import runs_on
from cgan_jax.config import Config, ModelConfig, load_config
from cgan_jax.devices import FINITE_MATHS, compiler_options
from cgan_jax.errors import UserError
from cgan_jax.gan import LOSSES
from cgan_jax.plugins import build_method
from cgan_jax.train import Program, blank_batch, epoch_inputs, start
from cgan_jax.transform import Transform

PAPER = load_config("configs/no2.py")
SMALL = Config().override({"model.width": 16, "train.batch_size": 4, "train.steps": 60, "model.averaging": 0.8})
DAYS = days_of(record_of(hourly()), Config().data)


def method_of(config):
    return build_method(config, 24, 1)


def make_run(days, config, seed):
    return runs_on(days, config, [seed])[0]


def begun(config):
    """The method, a run, its first state, and its first epoch's keys and batches."""
    program, run = Program(method_of(config), config.train.steps, config.train.batch_size), make_run(DAYS, config, 0)
    with jax.default_matmul_precision("highest"):  # as in training
        drawn = jax.jit(epoch_inputs, static_argnums=0)(program, run, 1)
    state = start(program.method, run.seed, blank_batch(program.method, run, 1), run.rates)
    return program.method, run, state, drawn


@pytest.fixture(scope="module")
def paper():
    return begun(PAPER)


@pytest.fixture(scope="module")
def small():
    return begun(SMALL)


def test_the_papers_networks_have_its_sizes_and_pytorchs_initial_range(paper):
    state = paper[2]
    for network, sizes in ((state.generator, (72, 256, 256, 24)), (state.discriminator, (32, 256, 256, 1))):
        for name, inputs, outputs in zip(("first", "second", "last"), sizes, sizes[1:], strict=False):
            kernel = network["params"][name]["kernel"]
            assert kernel.shape == (inputs, outputs)
            assert 0.95 < abs(kernel).max() * inputs**0.5 <= 1


def test_losses_have_their_known_values_and_survive_huge_logits():
    zero, huge = jnp.zeros(4), jnp.full(4, 1e4)
    assert LOSSES["bce"].discriminator(zero, zero) == pytest.approx(2 * np.log(2))
    assert LOSSES["bce"].generator(zero, -huge) == pytest.approx(1e4)
    assert LOSSES["relativistic"].discriminator(huge, huge) == pytest.approx(np.log(2))
    assert LOSSES["relativistic"].generator(zero + 1, zero) == pytest.approx(np.log(1 + np.e))


@pytest.mark.parametrize("name", LOSSES)
def test_a_losses_slope_is_finite_at_any_logit_under_the_fast_options(name):
    logits = jnp.linspace(-500, 500, 256)
    for side in LOSSES[name]:
        slopes = jax.jit(jax.grad(side, (0, 1)), compiler_options=compiler_options("cpu", FINITE_MATHS))(
            logits, -logits
        )
        assert np.isfinite(slopes).all()


def test_a_residual_generator_needs_an_input_for_each_hour():
    with pytest.raises(UserError, match="at least 24"):
        method_of(Config().override({"model.latent": 8}))


def test_an_epoch_of_the_paper_uses_each_drawn_day_once_with_its_own_class(paper):
    _, run, _, (_, batches) = paper
    drawn = DAYS[run.rows]
    assert batches.sample.shape == (210, 16, 24)
    sums = np.einsum("sbc,sbh->ch", batches.condition, batches.sample * drawn.values.std() + drawn.values.mean())
    np.testing.assert_allclose(sums, 420 * drawn.profiles(), rtol=1e-4)
    assert -1 <= batches.noise.min() < -0.99 < 0.99 < batches.noise.max() <= 1


def test_the_penalty_is_the_mean_squared_slope_at_real_and_fake_days(small):
    gan, run, state, drawn = small

    @jax.jit
    def both(key, batch):
        with_it, without = (gan.step(state, key, batch, run.rates._replace(penalty=p))[1] for p in (100.0, None))
        fake = gan.generator.apply(state.generator, batch.noise, batch.condition)
        slope = jax.vmap(jax.grad(lambda x, c: gan.discriminator.apply(state.discriminator, x[None], c[None])[0]))
        r1, r2 = (jnp.square(slope(days, batch.condition)).sum(1).mean() for days in (batch.sample, fake))
        return with_it["loss_d"] - without["loss_d"], 100 / 2 * (r1 + r2)

    found, expected = both(*jax.tree.map(lambda x: x[0], drawn))
    assert found == pytest.approx(float(expected), rel=1e-3)


def test_samples_come_from_the_running_average_of_the_generators_weights(small):
    gan, run, state, drawn = small

    def step(state, drawn):
        state, _ = gan.step(state, *drawn, run.rates)
        return state, state.generator["params"]["last"]["bias"]

    last, path = jax.lax.scan(step, state, drawn)
    average = 0
    for count, bias in enumerate(np.asarray(path, float), 1):
        average += max(0.2, 10 / (9 + count)) * (bias - average)
    np.testing.assert_allclose(last.weights["params"]["last"]["bias"], average, atol=1e-6)
    assert abs(average - path[-1]).max() > 1e-4


def test_the_learning_rate_has_halved_after_decay_times_n_passes():
    run = make_run(DAYS, Config().override({"train.decay": 0.01}), 0)
    adam, slope = run.rates.optimiser, jnp.ones(())
    _, steps = jax.lax.scan(lambda moments, _: adam.update(slope, moments)[::-1], adam.init(slope), length=400)
    halved = round(0.01 * run.size * run.size / 32)
    np.testing.assert_allclose(-steps[np.array([0, halved, 3 * halved])], [1e-3, 5e-4, 1e-4], rtol=0.02)


@given(st.floats(-8, 6), st.sampled_from([0, -15, 500]))
def test_the_transform_whitens_and_inverts_at_any_scale(exponent, offset):
    days, conditions = (DAYS.values + offset) * 10**exponent, np.eye(8)[DAYS.labels]
    transform = Transform.fit(days, DAYS.labels, 8, ModelConfig())
    codes = transform.encode(days, conditions)
    np.testing.assert_allclose(np.cov(codes.T), np.eye(24), atol=0.02)
    np.testing.assert_allclose(transform.decode(codes, conditions), days, atol=days.std() / 100)


def test_a_transform_never_sees_the_held_out_fold():
    changed = DAYS[np.arange(len(DAYS))]
    changed.samples[changed.folds == 2] *= 10
    before, after, other = (make_run(d, Config(), k).transform for d, k in ((DAYS, 2), (changed, 2), (changed, 3)))
    assert jax.tree.all(jax.tree.map(np.array_equal, before, after))
    assert other.scale > 2 * before.scale

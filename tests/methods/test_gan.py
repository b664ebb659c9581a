import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stations import hourly, record_of

from cgan_jax.config import Config, ModelConfig, load_config
from cgan_jax.methods.gan import run as gan
from cgan_jax.methods.gan.losses import LOSSES
from cgan_jax.methods.gan.transform import fit_transform
from cgan_jax.records.days import Days, one_hot
from cgan_jax.training.chunks import make_run, make_shared

PAPER = load_config("configs/no2.py")
DAYS = Days.of(record_of(hourly()), Config().data)


def test_the_papers_networks_have_its_sizes_and_pytorchs_initial_range():
    state = jax.jit(gan.init, static_argnums=0)(gan.Recipe.of(PAPER), make_run(DAYS, PAPER, 0))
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


def test_an_epoch_of_the_paper_uses_each_drawn_day_once_with_its_own_class():
    run, data = make_run(DAYS, PAPER, 0), make_shared(DAYS).data
    batches = jax.jit(gan.draw_batches, static_argnums=0)(gan.Recipe.of(PAPER), run, data, 1)
    drawn = DAYS[run.rows]
    assert batches.real.shape == (210, 16, 24)
    sums = np.einsum("sbc,sbh->ch", batches.condition, batches.real * drawn.values.std() + drawn.values.mean())
    np.testing.assert_allclose(sums, 420 * drawn.profiles(), rtol=1e-4)
    assert -1 <= batches.noise.min() < -0.99 < 0.99 < batches.noise.max() <= 1


def test_the_penalty_is_the_mean_squared_slope_at_real_and_fake_days():
    config = Config().override({"model.width": 16, "train.batch_size": 4, "train.steps": 1})
    recipe, run = gan.Recipe.of(config), make_run(DAYS, config, 0)

    @jax.jit
    def both():
        state = gan.init(recipe, run)
        batch = jax.tree.map(lambda x: x[0], gan.draw_batches(recipe, jax.tree.map(jnp.asarray, run), data, 1))
        with_it, without = (gan.step(recipe, run.rates._replace(penalty=p), state, batch)[1] for p in (100.0, None))
        fake = recipe.generator.apply(state.generator, batch.noise, batch.condition)
        slope = jax.vmap(jax.grad(lambda x, c: recipe.discriminator.apply(state.discriminator, x[None], c[None])[0]))
        r1, r2 = (jnp.square(slope(days, batch.condition)).sum(1).mean() for days in (batch.real, fake))
        return with_it.discriminator - without.discriminator, 100 / 2 * (r1 + r2)

    data = jax.tree.map(jnp.asarray, make_shared(DAYS).data)
    found, expected = both()
    assert found == pytest.approx(float(expected), rel=1e-3)


@given(st.floats(-8, 6), st.sampled_from([0, -15, 500]))
def test_the_transform_whitens_and_inverts_at_any_scale(exponent, offset):
    days, conditions = (DAYS.values + offset) * 10**exponent, one_hot(DAYS.labels)
    transform = fit_transform(days, conditions, ModelConfig())
    codes = transform.encode(days, conditions)
    np.testing.assert_allclose(np.cov(codes.T), np.eye(24), atol=0.02)
    np.testing.assert_allclose(
        transform.from_roots(transform.decode_roots(codes, conditions)), days, atol=days.std() / 100
    )


def test_a_transform_never_sees_the_held_out_fold():
    changed = DAYS[np.arange(len(DAYS))]
    changed.values[changed.folds == 2] *= 10
    before, after, other = (make_run(d, Config(), k).transform for d, k in ((DAYS, 2), (changed, 2), (changed, 3)))
    assert jax.tree.all(jax.tree.map(np.array_equal, before, after))
    assert other.scale > 2 * before.scale

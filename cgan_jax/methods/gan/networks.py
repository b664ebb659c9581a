"""The generator and the discriminator: perceptrons with two hidden layers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

HOURS = 24
SLOPE = 0.2


@jax.custom_vjp
def _thin_product(x: Array, weights: Array) -> Array:
    """`x @ weights` for an `x` of few rows.

    Autodiff's backward pass makes the CPU repack the transposed weights at every step. This one transposes the thin
    operands instead; the barriers stop XLA from folding it back.
    """
    return x @ weights


def _thin_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    x, weights = saved
    barrier = jax.lax.optimization_barrier
    return barrier(jnp.einsum("io,bo->ib", weights, slope)).T, barrier(x.T) @ slope


_thin_product.defvjp(lambda x, weights: (_thin_product(x, weights), (x, weights)), _thin_backward)


def _product(x: Array, weights: Array, *_: object, **__: object) -> Array:
    return _thin_product(x, weights) if 4 * len(x) <= max(weights.shape) else x @ weights


def _dense(x: Array, features: int, name: str) -> Array:
    """A linear layer that starts as PyTorch's does: weights and biases uniform within 1/sqrt(inputs)."""
    bound = x.shape[-1] ** -0.5

    def uniform(key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return nn.Dense(
        features, kernel_init=uniform, bias_init=uniform, param_dtype=x.dtype, dot_general=_product, name=name
    )(x)


def _perceptron(x: Array, condition: Array, width: int, outputs: int) -> Array:
    x = jnp.concatenate([x, condition], axis=-1)
    x = nn.leaky_relu(_dense(x, width, "first"), SLOPE)
    x = nn.leaky_relu(_dense(x, width, "second"), SLOPE)
    return _dense(x, outputs, "last")


class Generator(nn.Module):
    width: int
    residual: bool

    @nn.compact
    def __call__(self, noise: Array, condition: Array) -> Array:
        """[batch, latent] and [batch, conditions] to days, [batch, 24]."""
        days = _perceptron(noise, condition, self.width, HOURS)
        # Whitened days are nearly normal already, so the network need only learn the difference.
        return days + noise[:, :HOURS] if self.residual else days


class Discriminator(nn.Module):
    width: int

    @nn.compact
    def __call__(self, days: Array, condition: Array) -> Array:
        """[batch, 24] and [batch, conditions] to the logit that each day is real, [batch]."""
        return _perceptron(days, condition, self.width, 1)[:, 0]

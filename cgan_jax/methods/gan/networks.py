"""The generator and the discriminator: perceptrons with two hidden layers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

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
    return _barrier(jnp.einsum("io,bo->ib", weights, slope)).T, _barrier(x.T) @ slope


def _barrier(x: Array) -> Array:
    return jax.lax.platform_dependent(x, cpu=jax.lax.optimization_barrier, default=lambda x: x)


_thin_product.defvjp(lambda x, weights: (_thin_product(x, weights), (x, weights)), _thin_backward)


def _product(x: Array, weights: Array, *_: object, **__: object) -> Array:
    return _thin_product(x, weights) if 4 * len(x) <= max(weights.shape) else x @ weights


def _dense(x: Array, features: int, name: str, thin: bool) -> Array:
    """A linear layer that starts as PyTorch's does: weights and biases uniform within 1/sqrt(inputs)."""
    bound = x.shape[-1] ** -0.5

    def uniform(key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    product = _product if thin else None
    return nn.Dense(
        features, kernel_init=uniform, bias_init=uniform, param_dtype=x.dtype, dot_general=product, name=name
    )(x)


def _perceptron(x: Array, condition: Array, width: int, outputs: int, thin: bool) -> Array:
    x = jnp.concatenate([x, condition], axis=-1)
    x = nn.leaky_relu(_dense(x, width, "first", thin), SLOPE)
    x = nn.leaky_relu(_dense(x, width, "second", thin), SLOPE)
    return _dense(x, outputs, "last", thin)


class Generator(nn.Module):
    width: int
    residual: bool
    length: int
    thin: bool = False  # the thin product takes neither `jvp` nor further axes, so only training turns it on

    @nn.compact
    def __call__(
        self, noise: Float[Array, "batch latent"], condition: Float[Array, "batch conditions"]
    ) -> Float[Array, "batch length"]:
        samples = _perceptron(noise, condition, self.width, self.length, self.thin)
        # Whitened samples are nearly normal already, so the network need only learn the difference.
        return samples + noise[:, : self.length] if self.residual else samples


class Discriminator(nn.Module):
    width: int
    thin: bool = False

    @nn.compact
    def __call__(
        self, sample: Float[Array, "batch length"], condition: Float[Array, "batch conditions"]
    ) -> Float[Array, " batch"]:
        """The logit that each sample is real."""
        return _perceptron(sample, condition, self.width, 1, self.thin)[:, 0]


def for_training(network: nn.Module) -> nn.Module:
    return network.clone(thin=True) if type(network) in (Generator, Discriminator) else network

"""The GAN's parts: two perceptrons, and the adversarial losses on the discriminator's logits."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.products import laid_out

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
    return laid_out(jnp.einsum("io,bo->ib", weights, slope)).T, laid_out(x.T) @ slope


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


@jax.custom_jvp
def _floored(x: Array) -> Array:
    return jnp.maximum(x, -80)


_floored.defjvps(lambda tangent, *_: tangent)  # the slope of `maximum` would change how every other slope is rounded


def softplus(x: Array) -> Array:
    """Below -80 its value and slope are nil, and the slope's formula would pass through an infinity."""
    return jax.nn.softplus(_floored(x))


class Loss(NamedTuple):
    discriminator: Callable[[Array, Array], Array]
    generator: Callable[[Array, Array], Array]


# These have names, since a lambda would reach a cluster's job as a copy, and no longer count as built in.
def _bce_discriminator(real: Array, fake: Array) -> Array:
    """Binary cross-entropy, since -log(sigmoid(x)) = softplus(-x)."""
    return softplus(-real).mean() + softplus(fake).mean()


def _bce_generator(real: Array, fake: Array) -> Array:
    """The non-saturating form."""
    return softplus(-fake).mean()


def _relativistic_discriminator(real: Array, fake: Array) -> Array:
    """Each fake day is ranked against a real day of its class (Huang et al., 2024)."""
    return softplus(fake - real).mean()


def _relativistic_generator(real: Array, fake: Array) -> Array:
    return softplus(real - fake).mean()


LOSSES = {
    "bce": Loss(_bce_discriminator, _bce_generator),
    "relativistic": Loss(_relativistic_discriminator, _relativistic_generator),
}

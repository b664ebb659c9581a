"""Matrix products whose gradients suit a CPU, where XLA's quick kernels cannot take a transposed left operand."""

import jax
from jax import Array
from jaxtyping import Float


def laid_out(x: Array) -> Array:
    """`x` itself. On a CPU it is written to memory as it is, and not folded into the operations that read it."""
    return jax.lax.platform_dependent(x, cpu=jax.lax.optimization_barrier, default=lambda x: x)


@jax.custom_vjp
def product(weights: Float[Array, "*stack inputs outputs"], x: Float[Array, "*stack inputs batch"]) -> Array:
    """`weights.mT @ x`, with the batch last."""
    if 4 * x.shape[-1] <= weights.shape[-1]:  # a roll-out's few lanes are quicker to transpose than the weights
        return laid_out(laid_out(x.mT) @ weights).mT
    return laid_out(weights.mT) @ x


def _backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    weights, x = saved
    return x @ slope.mT, weights @ slope


product.defvjp(lambda *operands: (product(*operands), operands), _backward)

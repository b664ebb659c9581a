"""Matrix products whose gradients suit a CPU, where XLA's quick kernels cannot take a transposed left operand."""

import jax
from jax import Array
from jaxtyping import Float


def laid_out(x: Array) -> Array:
    """`x` itself. On a CPU it is written to memory as it is, and not folded into the operations that read it."""
    return jax.lax.platform_dependent(x, cpu=jax.lax.optimization_barrier, default=lambda x: x)


@jax.custom_vjp
def product(x: Float[Array, "rows inputs"], weights: Float[Array, "inputs outputs"]) -> Array:
    """`x @ weights`."""
    return x @ weights


def _backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    x, weights = saved
    return slope @ weights.T, laid_out(x.T) @ slope


product.defvjp(lambda *operands: (product(*operands), operands), _backward)


def dense_product(x: Array, weights: Array, *_: object, **__: object) -> Array:
    """`product` as the `dot_general` of Flax's `Dense`."""
    return product(x, weights)


@jax.custom_vjp
def product_transposed(x: Float[Array, "*stack rows inputs"], weights: Float[Array, "*stack inputs outputs"]) -> Array:
    """`(x @ weights).mT`, for few outputs."""
    return laid_out(weights.mT) @ x.mT


def _transposed_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    x, weights = saved
    return laid_out(slope.mT) @ weights.mT, laid_out(slope @ x).mT


product_transposed.defvjp(lambda *operands: (product_transposed(*operands), operands), _transposed_backward)

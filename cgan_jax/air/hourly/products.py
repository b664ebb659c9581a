"""Matrix products whose gradients suit a CPU, where XLA's quick kernels cannot take a transposed left operand."""

import jax
from jax import Array
from jaxtyping import Float

from cgan_jax.devices import laid_out


@jax.custom_vjp
def product(kernel: Float[Array, "*stack outputs inputs"], x: Float[Array, "*stack inputs batch"]) -> Array:
    """`kernel @ x`, for a kernel that is the transpose of stored weights. XLA folds it back in the gradients."""
    return laid_out(kernel) @ x


def _backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    kernel, x = saved
    return (x @ slope.mT).mT, kernel.mT @ slope


product.defvjp(lambda *operands: (product(*operands), operands), _backward)

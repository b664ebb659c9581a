"""Make many runs of one. Nothing else knows how they lie on the devices."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cgan_jax.training.devices import compiler_options, devices

RUNS, SHARED = PartitionSpec("runs"), PartitionSpec()


class Placement(NamedTuple):
    """How a batch of runs lies on the devices."""

    mesh: Mesh
    slots: int  # a multiple of the number of devices; spare slots repeat a run
    vectorised: bool

    @classmethod
    def of(cls, runs: int, batching: str = "auto") -> "Placement":
        available = devices()
        each = math.ceil(runs / len(available))
        used = available[: math.ceil(runs / each)]  # more devices would not finish sooner
        vectorised = batching == "vmap" or (batching == "auto" and used[0].platform != "cpu")
        return cls(Mesh(np.array(used), ("runs",)), each * len(used), vectorised)

    def _sharding(self, spec: PartitionSpec) -> NamedSharding | None:
        """One device does without the mesh, on which Colab's jax 0.7 cannot vectorise a convolution."""
        return NamedSharding(self.mesh, spec) if self.mesh.size > 1 else None

    def stack(self, trees: Sequence[Any]) -> Any:
        padded = [*trees, *[trees[-1]] * (self.slots - len(trees))]
        return jax.device_put(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), self._sharding(RUNS))

    def stacked_shapes(self, tree: Any) -> Any:
        """The shapes that `stack` would give, without the memory."""
        sharding = self._sharding(RUNS)
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((self.slots, *x.shape), x.dtype, sharding=sharding), tree)

    def share(self, tree: Any) -> Any:
        return jax.device_put(tree, self._sharding(SHARED))

    def lift(self, one: Callable[[Any, Any, Any], Any], cpu_options: Mapping[str, Any]) -> Any:
        """`one(shared, run, state)` for stacked runs and states, ready to compile. The states are donated."""

        @jax.default_matmul_precision("highest")  # a GPU would otherwise round float32 products to TF32
        def on_device(shared: Any, runs: Any, states: Any) -> Any:
            if self.vectorised:
                return jax.vmap(one, (None, 0, 0))(shared, runs, states)
            # One run after another, so that its weights and moments stay in the core's cache for a whole epoch.
            return jax.lax.map(lambda pair: one(shared, *pair), (runs, states))

        many = jax.shard_map(on_device, mesh=self.mesh, in_specs=(SHARED, RUNS, RUNS), out_specs=RUNS, check_vma=False)
        options = compiler_options(self.mesh.devices[0].platform, cpu_options)
        return jax.jit(many if self.mesh.size > 1 else on_device, donate_argnums=2, compiler_options=options)


def unstack(tree: Any, count: int) -> list[Any]:
    """The first `count` runs of a stacked tree, as copies on the host."""
    host = jax.tree.map(np.array, tree)
    return [jax.tree.map(lambda leaf, k=k: leaf[k, ...], host) for k in range(count)]

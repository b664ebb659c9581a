"""Keep a filled part, such as PM2.5, above its whole, such as PM10, no more often than the record has it."""

import numpy as np
from jaxtyping import Float

from cgan_jax.air.bounds import Hours, allowed_excesses
from cgan_jax.air.filling.autoregression import Mask
from cgan_jax.air.record import Record


class Parts:
    """Moves filled hours to their `allowed_excesses`, and no measured one.

    `steps` says how many of each channel's least digit make a unit.
    """

    def __init__(self, record: Record, wanted: Mask, steps: Float[np.ndarray, " channels"]) -> None:
        self._values, self._wanted, self._steps = record.values.to_numpy(), wanted, steps
        excesses = {
            pair: self._values[:, pair.part] - pair.factor * self._values[:, pair.whole]
            for pair in record.parts_of_wholes
        }
        self._real = {pair: np.sort(excess[np.isfinite(excess)]) for pair, excess in excesses.items()}

    def in_order(self, drawn: Float[np.ndarray, " wanted"]) -> Float[np.ndarray, " wanted"]:
        """Raise the filled wholes of measured parts, from the smallest part up. Then lower the filled parts."""
        if not self._real:
            return drawn
        values, is_held = self._values.copy(), np.isfinite(self._values)
        values[self._wanted] = drawn
        for (part, whole, factor), real in reversed(self._real.items()):
            hours = self._wanted[:, whole] & is_held[:, part]
            surplus = _surplus(values[hours, part] - factor * values[hours, whole], real)
            values[hours, whole] = self._moved(values[hours, whole], surplus / factor, whole)
            is_held[:, whole] |= hours
        for (part, whole, factor), real in self._real.items():
            hours = self._wanted[:, part]
            surplus = _surplus(values[hours, part] - factor * values[hours, whole], real)
            values[hours, part] = self._moved(values[hours, part], -surplus, part)
        return values[self._wanted]

    def _moved(self, values: Hours, shift: Hours, channel: int) -> Hours:
        """By at least the shift, in whole steps of the channel's precision, and not below zero."""
        steps = self._steps[channel]
        whole_steps = np.sign(shift) * np.ceil(np.abs(shift) * steps - 1e-6)
        return np.maximum(np.round(values * steps + whole_steps) / steps, 0)


def _surplus(excess: Hours, real: Hours) -> Hours:
    """How far each excess lies above the allowed one. Where the two were never measured together, none is allowed."""
    reached, allowed = allowed_excesses(excess, real if len(real) else np.zeros(1), tie_breakers=excess)
    surplus = np.zeros(len(excess))
    surplus[reached] = np.maximum(excess[reached] - allowed, 0)
    return surplus

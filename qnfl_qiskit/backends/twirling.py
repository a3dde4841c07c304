"""Randomized copies of a circuit that share its shots, and turn its noise into Pauli errors."""

import math
from typing import NamedTuple

_USUAL = 32
_FAIR = range(_USUAL // 2, 2 * _USUAL + 1)


class Twirling(NamedTuple):
    gates: bool = False
    measurements: bool = False

    def rounded(self, shots: int) -> int:
        """Twirls share the shots equally, so a prime number of them would allow only one or all."""
        if not any(self) or shots < _FAIR.stop:
            return shots
        return max(shots - shots % count for count in _FAIR)

    def twirls(self, shots: int) -> int:
        """A divisor of the shots, since left to itself IBM's client rounds 100 shots up to 128."""
        if not any(self):
            return 1
        divisors = [count for count in range(1, _USUAL**2) if shots % count == 0]
        return min(divisors, key=lambda count: abs(math.log(count / _USUAL)))

"""How far a run has come, by steps or by the clock, whichever is further."""

import math
from dataclasses import dataclass

WARM_UP_STEPS = 30
# The clock has no say in the first part of its budget, so a run that has time for its steps repeats exactly.
GRACE = 0.1


@dataclass(frozen=True)
class Schedule:
    steps: int
    seconds: float = math.inf
    peak: float = 1.0
    refits: bool = False

    def progress(self, step: int, elapsed: float) -> float:
        return max(step / self.steps, (elapsed / self.seconds - GRACE) / (1 - GRACE))

    def rate(self, step: int, elapsed: float) -> float:
        """The share of the set learning rate: a short warm-up, then a straight line to zero."""
        warm_up = min(WARM_UP_STEPS, self.steps / 4)
        return self.peak * min((step + 1) / warm_up, 1) * max(1 - self.progress(step, elapsed), 0)

    def seconds_left(self, step: int, elapsed: float) -> float:
        return max(min(self.seconds - elapsed, elapsed * (self.steps - step) / max(step, 1)), 0)

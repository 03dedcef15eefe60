"""Learning curves made of standard test functions, on which a search is judged by its decisions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

EPOCHS = 27
RUNGS = (1, 3, 9)

_HARTMANN_HEIGHTS = (1.0, 1.2, 3.0, 3.2)
_HARTMANN_SCALES = (
    (10, 3, 17, 3.5, 1.7, 8),
    (0.05, 10, 17, 0.1, 8, 14),
    (3, 3.5, 1.7, 10, 17, 8),
    (17, 8, 0.05, 10, 0.1, 14),
)
_HARTMANN_CENTRES = (
    (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886),
    (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991),
    (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650),
    (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381),
)


def hartmann(x: Sequence[float]) -> float:
    terms = zip(_HARTMANN_HEIGHTS, _HARTMANN_SCALES, _HARTMANN_CENTRES, strict=True)
    return 3.32237 - sum(
        height * math.exp(-sum(a * (v - p) ** 2 for a, v, p in zip(scales, x, centre, strict=True)))
        for height, scales, centre in terms
    )


def branin(x: Sequence[float]) -> float:
    valley = x[1] - 5.1 * (x[0] / (2 * math.pi)) ** 2 + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10 - 0.397887


def styblinski_tang(x: Sequence[float]) -> float:
    return sum((v**4 - 16 * v**2 + 5 * v) / 2 + 39.166166 for v in x)


@dataclass(frozen=True)
class Problem:
    distance: Callable[[Sequence[float]], float]  # From the best value, so 0 is optimal.
    bounds: Sequence[tuple[float, float]]

    def loss(self, x: Sequence[float], epoch: int) -> float:
        """Early epochs favour a low last parameter, wherever the best point is."""
        low, high = self.bounds[-1]
        return self.distance(x) + (x[-1] - low) / (high - low) / epoch

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {f"x{axis}": bounds for axis, bounds in enumerate(self.bounds)}


PROBLEMS = {
    "Hartmann-6": Problem(hartmann, [(0, 1)] * 6),
    "Branin": Problem(branin, [(-5, 10), (0, 15)]),
    "Styblinski-Tang-4": Problem(styblinski_tang, [(-5, 5)] * 4),
}


class Searcher(Protocol):
    """It runs one trial at a time."""

    def begin(self) -> Sequence[float]: ...

    def passes(self, epoch: int, loss: float) -> bool:
        """If not, the trial has been stopped."""

    def finish(self, loss: float) -> None: ...


def closest(problem: Problem, searcher: Searcher, budget: int) -> float:
    """The least distance among the trials that ran to their end within `budget` epochs."""
    best = math.inf
    while budget >= EPOCHS:
        x = searcher.begin()
        cut = next((rung for rung in RUNGS if not searcher.passes(rung, problem.loss(x, rung))), 0)
        budget -= cut or EPOCHS
        if not cut:
            searcher.finish(problem.loss(x, EPOCHS))
            best = min(best, problem.distance(x))
    return best

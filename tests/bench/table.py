"""Measured figures, how they are judged, and the Markdown table that shows them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

HEADINGS = ("Work", "jobq", "Peer", "jobq ÷ peer", "Floor", "Aim", "Verdict")


@dataclass(frozen=True)
class Unit:
    suffix: str
    more_is_better: bool = False


PER_SECOND = Unit("/s", more_is_better=True)
SECONDS = Unit(" s")
MILLISECONDS = Unit(" ms")
MEGABYTES = Unit(" MB")
PERCENT = Unit("%")
TIMES = Unit(" ×")


@dataclass(frozen=True)
class Goal:
    """Bounds on the ratio to the peer or, if not `relative`, on jobq's own figure."""

    floor: float | None
    aim: float | None = None
    relative: bool = True

    def cells(self, unit: Unit) -> list[str]:
        suffix = TIMES.suffix if self.relative else unit.suffix
        return ["" if bound is None else f"{bound:,g}{suffix}" for bound in (self.floor, self.aim)]


@dataclass(frozen=True)
class Line:
    """`ours` and `theirs` hold a figure for each round, in the same order."""

    work: str
    unit: Unit
    ours: Sequence[float]
    peer: str = ""
    theirs: Sequence[float] = ()
    goal: Goal | None = None

    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    def verdict(self) -> str:
        if self.goal is None:
            return ""
        if self.goal.relative and not self.theirs:
            return "no peer"
        figure = median(self.ratios() if self.goal.relative else self.ours)

        def reaches(bound: float) -> bool:
            return figure >= bound if self.unit.more_is_better else figure <= bound

        if self.goal.aim is not None and reaches(self.goal.aim):
            return "aim met"
        if self.goal.floor is None:
            return "aim missed"
        return "floor met" if reaches(self.goal.floor) else "**missed**"

    def cells(self) -> list[str]:
        peer, ratio = self.peer, ""
        if self.theirs:
            peer += f": {rounded(median(self.theirs))}{self.unit.suffix}"
            ratio = with_spread(self.ratios(), TIMES.suffix)
        bounds = self.goal.cells(self.unit) if self.goal else ["", ""]
        ours = with_spread(self.ours, self.unit.suffix)
        return [self.work, ours, peer, ratio, *bounds, self.verdict()]


@dataclass(frozen=True)
class Unmeasured:
    """A line that this machine cannot give. `reason` says what would make it possible."""

    work: str
    reason: str
    goal: Goal | None = None

    def cells(self) -> list[str]:
        bounds = self.goal.cells(TIMES) if self.goal else ["", ""]
        return [self.work, self.reason, "", "", *bounds, "not measured"]


def rounded(value: float) -> str:
    """To three digits, which is more than the noise leaves."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(float(f"{value:.2e}")))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def with_spread(values: Sequence[float], suffix: str) -> str:
    low, high = rounded(min(values)), rounded(max(values))
    return rounded(median(values)) + suffix + ("" if low == high else f" ({low} to {high})")


def markdown(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def heading() -> str:
    return f"{markdown(HEADINGS)}\n|{'---|' * len(HEADINGS)}"

"""Measurements, their targets, and the Markdown table."""

import statistics
from dataclasses import dataclass
from typing import Optional, Sequence, Union

HEADER = ("| Row | Work | fleetgate | Beside | | Ratio | Target | Verdict |\n"
          "|---|---|--:|---|--:|--:|---|---|")


@dataclass
class Better:
    """The other figure is at least this many times fleetgate's."""
    times: float


@dataclass
class Within:
    """fleetgate's figure is at most this many times the other."""
    times: float


@dataclass
class Under:
    """fleetgate's figure is below this."""
    value: float


# For ten times the input: what is allowed for 1,000 hosts against 100.
IN_PROPORTION = Within(13)


@dataclass
class Line:
    work: str
    ours: Sequence[float]
    beside: str = ""
    theirs: Sequence[float] = ()
    target: Union[Better, Within, Under, None] = None
    unit: str = "ms"

    def ratio(self) -> float:
        """fleetgate's median over the other."""
        return statistics.median(self.ours) / statistics.median(self.theirs)

    def met(self) -> Optional[bool]:
        if isinstance(self.target, Better):
            return 1 / self.ratio() >= self.target.times
        if isinstance(self.target, Within):
            return self.ratio() <= self.target.times
        if isinstance(self.target, Under):
            return statistics.median(self.ours) < self.target.value
        return None

    def _ratio_text(self) -> str:
        if not self.theirs:
            return ""
        if isinstance(self.target, Within) or (self.target is None and self.ratio() > 1):
            return f"{number(self.ratio())}× as much"
        return f"{number(1 / self.ratio())}× {self._better()}"

    def _better(self) -> str:
        return "as fast" if self.unit == "ms" else "as small"

    def _target_text(self) -> str:
        if isinstance(self.target, Better):
            return f"≥ {self.target.times:g}× {self._better()}"
        if isinstance(self.target, Within):
            return f"≤ {self.target.times:g}× as much"
        return f"< {self.target.value:g} {self.unit}" if self.target else ""

    def markdown(self, row: str) -> str:
        cells = [row, self.work, summary(self.ours, self.unit), self.beside, summary(self.theirs, self.unit),
                 self._ratio_text(), self._target_text(), {True: "met", False: "**missed**", None: ""}[self.met()]]
        return "| " + " | ".join(cells) + " |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(samples: Sequence[float], unit: str) -> str:
    """The median, then the quartiles and the count."""
    if len(samples) < 2:
        return "".join(f"{number(value)} {unit}" for value in samples)
    low, median, high = statistics.quantiles(samples, n=4, method="inclusive")
    return f"{number(median)} {unit} ({number(low)}–{number(high)}, n={len(samples)})"

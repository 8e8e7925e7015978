"""Prints figures beside their targets, and fails if one is missed."""

import sys
from collections.abc import Sequence


class Report:
    def __init__(self) -> None:
        self.missed = 0

    def note(self, figures: str) -> None:
        print(figures, flush=True)

    def verdict(self, figures: str, target: str, met: bool) -> None:
        self.note(f"{figures}\n  target: {target}: {'met' if met else 'MISSED'}")
        self.missed += not met

    def ratio(self, figures: str, ratio: float, limit: float) -> None:
        self.verdict(f"{figures}; {ratio:.2f} times", f"at most {limit:g} times", ratio <= limit)

    def saving(self, figures: str, ratio: float, least: float | None) -> None:
        figures += f"; {ratio:.1f} times less"
        if least is None:
            self.note(figures)
        else:
            self.verdict(figures, f"at least {least:g} times less", ratio >= least)

    def finish(self) -> None:
        if self.missed:
            sys.exit(f"targets missed: {self.missed}")


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"


def us(seconds: float) -> str:
    return f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f} µs"


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[len(values) * percent // 100]


def require(condition: object, failure: str) -> None:
    """Stops a benchmark that is not measuring what it says."""
    if not condition:
        raise RuntimeError(failure)

"""The gate's constants."""

from dataclasses import dataclass

from polars_regmetrics.checks import check_number


@dataclass(frozen=True)
class Policy:
    """`gate` describes each."""

    limit: float = 0.05
    margin: float = 0.01
    segment_margin: float = 0.025
    segment_floor: float = 0.01
    total_margin: float = 0.05
    min_events: int = 10

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, 0)

"""Data that is read in parts, somewhere else."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import polars as pl

from polars_regmetrics.sources.wanted import Wanted


class Parts(ABC):
    @abstractmethod
    def open(self, wanted: Wanted) -> pl.LazyFrame:
        """Settle which columns are read, and give some rows that have their types."""

    @abstractmethod
    def reduce(
        self,
        of_part: Callable[[pl.LazyFrame], pl.DataFrame],
        merge: Callable[[list[pl.DataFrame]], pl.DataFrame],
    ) -> pl.DataFrame:
        """Reduce the rows of each part, and merge the results in any grouping."""

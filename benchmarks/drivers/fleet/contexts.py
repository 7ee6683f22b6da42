"""The mean of the latest readings of each site."""

import polars as pl
from generated import AbstractSiteLoad, Load

from tidegate.framework import over_columns


class SiteLoad(AbstractSiteLoad):
    @staticmethod
    @over_columns
    def reduce(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.group_by("key").mean()

    def on_periodic_reading(self, means: dict[str, float]) -> list[Load]:
        return [Load(site, mean) for site, mean in means.items()]

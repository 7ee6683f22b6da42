"""A cluster in this process, with no native steps: the tasks of Spark's workers, without Spark."""

from tidegate.runtime.stages.tasks import work


class InProcess:
    reads = ()

    def __init__(self, slots):
        self.slots = slots

    def is_native(self, node, zone):
        return False

    def begin(self, job, splits):
        self.job = job

    def scatter(self, parcels):
        return list(parcels)

    def work(self, piles, to, tasks):
        return list(work(self.job, among(piles, to)))

    def fetch(self, piles, to, group=None):
        return (parcel for parcel in among(piles, [to]) if group in (None, parcel.group))

    def close(self):
        """It holds nothing open."""


def among(piles, to):
    found = (parcel for pile in piles for parcel in pile if parcel.to in to)
    return sorted(found, key=lambda parcel: parcel[:-1])

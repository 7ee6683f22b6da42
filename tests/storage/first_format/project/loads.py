from generated import AbstractLoads, AbstractStrain, CelsiusFromProbe, Load


class Loads(AbstractLoads):
    def __init__(self) -> None:
        self.totals: dict[str, int] = {}

    @staticmethod
    def reduce(hall: str, values: list[int]) -> int:
        return sum(values)

    def on_periodic_value(self, sums: dict[str, int]) -> list[Load]:
        for hall, value in sums.items():
            self.totals[hall] = self.totals.get(hall, 0) + value
        return [Load(hall, self.totals[hall]) for hall in sums]


class Strain(AbstractStrain):
    def on_peaks(self, peaks: list[Load], celsius: list[CelsiusFromProbe]) -> int:
        return sum(each.total for each in peaks) + sum(each.value for each in celsius)

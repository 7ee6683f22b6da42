import math

import tidegate as tg

ACTIVATION = 10_000  # The usual activation energy over the gas constant, in kelvins.
FREEZING = 273.15


@tg.aggregate
def kinetic_mean(celsius: list[float]) -> float:
    """The steady temperature that would have aged the goods as much as these did."""
    rates = [math.exp(-ACTIVATION / (value + FREEZING)) for value in celsius]
    return -ACTIVATION / math.log(sum(rates) / len(rates)) - FREEZING

"""Write the pick-ups of a made-up city: a week of them to train on, and one morning to label.

With the address of a Kafka broker, also publish that morning to its topic `trips`.
"""

import csv
import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

MORNING = datetime(2026, 6, 8, 7, tzinfo=UTC)
STANDS = {
    (48.095, 11.520): 2,
    (48.110, 11.610): 3,
    (48.125, 11.470): 2,
    (48.138, 11.560): 8,
    (48.150, 11.650): 3,
    (48.165, 11.500): 4,
    (48.180, 11.590): 5,
    (48.215, 11.630): 3,
}
"""Where people hail a taxi, and how busy each place is."""
STRAYS = 0.005
"""The share of trips that start anywhere at all."""


def trips(count, start, length, seed):
    chance = random.Random(seed)
    for second in sorted(chance.randrange(int(length.total_seconds())) for _ in range(count)):
        ((latitude, longitude),) = chance.choices(list(STANDS), list(STANDS.values()))
        spread = 0.04 if chance.random() < STRAYS else 0.004
        yield {
            "ts": (start + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "latitude": round(chance.gauss(latitude, spread), 6),
            "longitude": round(chance.gauss(longitude, 1.5 * spread), 6),
        }


def write(folder):
    """Return the morning's trips, as lines of JSON."""
    folder.mkdir(exist_ok=True)
    week = timedelta(days=7)
    with (folder / "last_week.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["ts", "latitude", "longitude"], lineterminator="\n")
        table.writeheader()
        table.writerows(trips(2_000, MORNING - week, week, seed=1))
    lines = [json.dumps(trip) for trip in trips(600, MORNING, timedelta(hours=1), seed=2)]
    (folder / "morning.jsonl").write_text("\n".join(lines) + "\n")
    return lines


def publish(lines, broker):
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": broker})
    for line in lines:
        producer.produce("trips", line, partition=0)
    if producer.flush(30):
        sys.exit(f"{broker} did not take all the trips")


if __name__ == "__main__":
    morning = write(Path(__file__).with_name("data"))
    if sys.argv[1:]:
        publish(morning, sys.argv[1])

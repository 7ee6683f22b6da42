"""Runs both experiments in a closed loop over RabbitMQ, and draws them."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pika
from city import City, Record
from plot import plot

EXCHANGE = "autoscale"
INPUTS = 3
LIMIT_MS = 1500
EXPERIMENTS = {"Five devices at a time": False, "In one step, from history": True}


@contextmanager
def running(broker: str, state: Path, use_history: bool) -> Iterator[None]:
    """Have Tidegate run this folder, from when its inputs are connected."""
    command = [sys.executable, "-m", "tidegate", "run", str(Path(__file__).parent)]
    command += ["--state", str(state), "--set", f"use_history={use_history}"]
    command += ["--output", f"actions={state.parent / 'actions.jsonl'}"]
    environment = os.environ | {"BROKER": broker}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as run:
        try:
            connected = 0
            while connected < INPUTS:
                if not (line := run.stderr.readline()):
                    sys.exit("Tidegate did not start.")
                sys.stderr.write(line)
                connected += line.endswith(": connected\n")
            yield
        finally:
            run.terminate()
            sys.stderr.write(run.stderr.read())


def load_the_city(broker: str, city: City) -> Record:
    with pika.Connection(pika.URLParameters(broker)) as connection:
        channel = connection.channel()
        commands = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(commands, EXCHANGE, "Application.Scale.#")
        obeyed = set()
        start = (time.time() // 2 + 1) * 2  # So that both experiments meet the windows alike.
        while city.now < city.duration:
            for key, payload in city.run_until(time.time() - start):
                stamped = payload | {"ts": round(1000 * (start + payload["ts"]))}
                channel.basic_publish(EXCHANGE, key, json.dumps(stamped))
            _, properties, body = channel.basic_get(commands, auto_ack=True)
            # A command may come twice, under the same id.
            if body and properties.message_id not in obeyed:
                obeyed.add(properties.message_id)
                city.scale(json.loads(body)["amount"])
            time.sleep(0.02)
    return city.record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", default="amqp://guest:guest@localhost")
    parser.add_argument("--step", type=float, default=30, help="the seconds of each load")
    parser.add_argument("--plot", type=Path, default=Path("autoscale.svg"))
    arguments = parser.parse_args()
    records = {}
    with tempfile.TemporaryDirectory() as folder:
        for title, use_history in EXPERIMENTS.items():
            with running(arguments.broker, Path(folder, "state"), use_history):
                record = records[title] = load_the_city(arguments.broker, City(arguments.step))
            recoveries = ", ".join(f"{seconds:.1f}" for seconds in record.recoveries(LIMIT_MS))
            rises = sum(amount > 0 for _, amount in record.actions)
            print(
                f"{title}: {rises} actions to scale up; recovered after {recoveries} s", flush=True
            )
    arguments.plot.write_text(plot(records))
    print(f"Wrote {arguments.plot}")


if __name__ == "__main__":
    main()

"""The Kafka job in Bytewax, on one worker."""

import sys

import bytewax.operators as op
import orjson
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.run import cli_main

address, readings, high, limit = *sys.argv[1:4], float(sys.argv[4])


def passed_on(messages):
    answers = []
    for message in messages:
        reading = orjson.loads(message.value)
        if reading["value"] > limit:
            del reading["ts"]
            answers.append(KafkaSinkMessage(message.key, orjson.dumps(reading)))
    return answers


fetching = {"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
flow = Dataflow("high")
source = KafkaSource([address], [readings], add_config=fetching, batch_size=10_000)
answers = op.flat_map_batch("high", op.input("readings", flow, source), passed_on)
op.output("output", answers, KafkaSink([address], high))
cli_main(flow)

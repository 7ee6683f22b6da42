"""The Kafka job in Quix Streams."""

import sys
from concurrent.futures import Future

from confluent_kafka.admin import AdminClient
from quixstreams import Application

# The mock cluster cannot describe a topic's settings, which Quix asks for once, as it starts.
no_settings = Future()
no_settings.set_result({})
AdminClient.describe_configs = lambda _, topics, **__: dict.fromkeys(topics, no_settings)

address, readings, high, limit = *sys.argv[1:4], float(sys.argv[4])

app = Application(
    address,
    consumer_group="quix",
    auto_offset_reset="earliest",
    auto_create_topics=False,
    consumer_extra_config={"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10},
    loglevel="WARNING",
)
rows = app.dataframe(app.topic(readings))
rows.filter(lambda row: row["value"] > limit).drop("ts").to_topic(app.topic(high))
app.run()

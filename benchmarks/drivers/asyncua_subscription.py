"""Subscribes to the variables that a file lists, and prints each second's count of changes."""

import asyncio
import sys
from pathlib import Path

from asyncua import Client


class Counter:
    values = 0

    def datachange_notification(self, node: object, value: float, data: object) -> None:
        self.values += 1


async def main(url: str, listed: str) -> None:
    async with Client(url, timeout=60, watchdog_intervall=60) as client:
        nodes, counter = list(map(client.get_node, Path(listed).read_text().split())), Counter()
        subscription = await client.create_subscription(250, counter, queue_maxsize=len(nodes) * 10)
        for start in range(0, len(nodes), 1000):
            part = nodes[start : start + 1000]
            await subscription.subscribe_data_change(part, queuesize=100, sampling_interval=250)
        while True:
            await asyncio.sleep(1)
            print(f'{{"values":{counter.values}}}', flush=True)
            counter.values = 0


asyncio.run(main(*sys.argv[1:]))

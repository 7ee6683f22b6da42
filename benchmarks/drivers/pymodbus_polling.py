"""Reads each unit's registers once a second, and prints each round's count of values."""

import asyncio
import sys
import time

from pymodbus.client import AsyncModbusTcpClient


async def main(host: str, port: str, units: str, registers: str, type_: str) -> None:
    async with AsyncModbusTcpClient(host, port=int(port)) as client:
        data_type = client.DATATYPE[type_.upper()]
        while True:
            values, total = 0, 0.0
            for unit in range(1, int(units) + 1):
                answer = await client.read_holding_registers(
                    0, count=int(registers), device_id=unit
                )
                read = client.convert_from_registers(answer.registers, data_type)
                values, total = values + len(read), total + read[-1]
            print(f'{{"values":{values},"total":{total}}}', flush=True)
            await asyncio.sleep(-time.time() % 1)


asyncio.run(main(*sys.argv[1:]))

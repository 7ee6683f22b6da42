"""Modbus TCP and RTU: registers that are polled, and written."""

from tidegate.connectors.live import LiveConnector, Sink, Site, Source, extra
from tidegate.connectors.modbus.settings import ModbusInput, ModbusOutput
from tidegate.plan.types import Schema


def _open_source(settings: ModbusInput, site: Site) -> Source:
    with extra("modbus"):
        from tidegate.connectors.modbus.source import ModbusSource
    return ModbusSource(settings, site)


def _open_sink(settings: ModbusOutput, schema: Schema, site: Site) -> Sink:
    with extra("modbus"):
        from tidegate.connectors.modbus.sink import ModbusSink
    return ModbusSink(settings, schema)


CONNECTOR = LiveConnector(
    input_settings=ModbusInput,
    open_source=_open_source,
    input_promise="at most once",
    output_settings=ModbusOutput,
    open_sink=_open_sink,
    output_promise="at least once",
)

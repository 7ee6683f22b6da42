"""Writes the members of each payload to the registers that have their names."""

from collections.abc import Callable

from pymodbus.pdu import ModbusPdu
from pymodbus.pdu import data_message as pdus

from tidegate.connectors.failures import describe
from tidegate.connectors.field.members import UnfitError, values_to_write
from tidegate.connectors.live import UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.connectors.modbus.line import Line, RefusalError, SilentError, Terms
from tidegate.connectors.modbus.settings import ModbusOutput, Unit
from tidegate.connectors.modbus.values import words_of
from tidegate.connectors.sending import EXPIRED, has_expired
from tidegate.connectors.singly import SinglySink, ids_in
from tidegate.plan.names import spelling
from tidegate.plan.types import Schema


class ModbusSink(SinglySink):
    def __init__(self, settings: ModbusOutput, schema: Schema) -> None:
        super().__init__()
        self._settings, self._schema, self._terms = settings, schema, Terms(settings)
        self._line: Line | None = None

    def close(self) -> None:
        line, self._line = self._line, None
        if line:
            line.leave()

    def _sender(self, parcel: Parcel) -> Callable[[int], str | None]:
        ids = ids_in(parcel, self._schema)
        return lambda row: self._write(parcel, ids[row], parcel.payloads[row])

    def _write(self, parcel: Parcel, instance: str | None, payload: bytes) -> str | None:
        """Nothing is written unless all the values fit."""
        try:
            unit = self._unit(instance)
            values = values_to_write(payload, self._settings.writable, "registers")
            requests = {name: self._request(unit, name, value) for name, value in values.items()}
        except UnfitError as unfit:
            return str(unfit)
        line = self._line = self._line or Line.join(self._settings)
        with line.turn(unit.unit):
            if has_expired(parcel):
                return EXPIRED
            for done, (name, request) in enumerate(requests.items()):
                try:
                    line.ask(self._terms, request.to_bytes())
                except RefusalError as refusal:
                    before = f", after taking {', '.join(list(requests)[:done])}" if done else ""
                    return f"unit {unit.unit} refused `{name}`{before}: {refusal}"
                except SilentError as silence:
                    message = f"{self._settings.place}: unit {unit.unit}: {silence}"
                    raise UnavailableError(message) from None
                except OSError as error:
                    raise UnavailableError(describe(error, self._settings.place)) from None
        return None

    def _unit(self, instance: str | None) -> Unit:
        """One that has no name of its own takes every row."""
        units = self._settings.units
        name, first = next(iter(units.items()))
        if len(units) == 1 and (instance is None or name == str(first.unit)):
            return first
        if instance is None:
            raise UnfitError("it has no `id`, to choose among `units`")
        if (known := spelling(instance, units)) is None:
            raise UnfitError(f"`units` has no `{instance}`")
        return units[known]

    def _request(self, unit: Unit, name: str, value: object) -> ModbusPdu:
        register = self._settings.map[name]
        try:
            words = words_of(register, value)
        except UnfitError as unfit:
            raise UnfitError(f"`{name}`: {unfit}") from None
        address, many = unit.base + register.address, self._settings.write_multiple
        if register.table == "coil":
            coils = pdus.PDUwriteMultipleCoils if many else pdus.PDUwriteSingleCoil
            return coils(True, unit.unit, address=address, bits=[bool(words[0])])
        if register.bit is not None:
            others = 0xFFFF ^ words_of(register, True)[0]
            return pdus.PDUmaskWriteRegister(
                True, unit.unit, address=address, and_mask=others, or_mask=words[0]
            )
        is_single = len(words) == 1 and not many
        write = pdus.PDUwriteSingleRegister if is_single else pdus.PDUwriteMultipleRegisters
        return write(True, unit.unit, address=address, registers=words)

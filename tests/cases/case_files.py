"""Reads query cases. README.md describes the format of this folder's files."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from tidegate.plan import types

ORIGIN = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass
class Case:
    """Cells are text, or None for NULL: they get their types once the program is compiled."""

    name: str
    program: str
    inputs: dict
    zone: str = "UTC"
    columns: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    in_order: bool = False
    late: set | None = field(default_factory=set)
    rejected: set = field(default_factory=set)
    failed: int = 0
    refusal: str | None = None


def read_text_cases(path):
    declarations, inputs, zone = {}, {}, "UTC"
    text = re.sub(r"(?m)^#.*\n", "", path.read_text(encoding="utf-8"))
    for block in re.split(r"\n{2,}", text.strip()):
        heading, *lines = block.splitlines()
        word, _, rest = heading.partition(" ")
        if word == "zone":
            zone = rest
        elif word in ("stream", "table"):
            name = rest.split()[0]
            declarations[name] = f"CREATE {word.upper()} {rest};\n"
            inputs[name] = [_cells(line) for line in lines]
        else:
            assert word == "case", f"{path.name}: cannot read `{heading}`"
            rule = next(index for index, line in enumerate(lines) if line.startswith("----"))
            query = "\n".join(lines[:rule])
            used = [name for name in inputs if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
            program = "".join(declarations[name] for name in used) + query
            case = Case(
                f"{path.stem}: {rest}", program, {name: inputs[name] for name in used}, zone
            )
            _read_expectations(case, lines[rule].lstrip("- "), lines[rule + 1 :])
            yield case


def _read_expectations(case, mode, lines):
    if mode == "refused":
        (case.refusal,) = lines
        return
    case.in_order = {"": False, "in order": True}[mode]
    case.columns = _cells(lines[0])
    for line in lines[1:]:
        match line.split():
            case ["late" | "rejected" as kind, name, *numbers] if "|" not in line:
                getattr(case, kind).update((name, int(number)) for number in numbers)
            case ["failed", count]:
                case.failed = int(count)
            case _:
                case.rows.append(_cells(line))


def _cells(line):
    cells = (cell.strip() for cell in line.split("|"))
    return [None if cell == "NULL" else cell.removeprefix("'").removesuffix("'") for cell in cells]


def read_json_case(path):
    """Read a case restated from another engine's tests. Those do not say which rows are late."""

    def as_text(rows):
        return [[c if c is None or isinstance(c, str) else json.dumps(c) for c in r] for r in rows]

    data = json.loads(path.read_text(encoding="utf-8"))
    program = "".join(_declaration(name, table) for name, table in data["tables"].items())
    inputs = {name: as_text(table["rows"]) for name, table in data["tables"].items()}
    expected = {"columns": data["columns"], "rows": as_text(data["expect"]), "late": None}
    return Case(path.stem, program + data["sql"], inputs, **expected)


def _declaration(name, table):
    parts = [f"`{column}` {type_}" for column, type_ in table["columns"]]
    time, delay = table["time"], table["watermark_delay_s"]
    parts.append(f"WATERMARK FOR {time} AS {time} - INTERVAL '{delay}' SECOND")
    if key := table.get("primary_key"):
        parts.append(f"PRIMARY KEY ({', '.join(key)})")
    return f"CREATE STREAM {name} ({', '.join(parts)});\n"


def typed_rows(rows, schema):
    return [
        tuple(_value(cell, column.type) for cell, column in zip(row, schema, strict=True))
        for row in rows
    ]


def _value(cell, type_):
    if cell is None or type_ == types.STRING:
        return cell
    if type_ == types.TIMESTAMP:
        return datetime.fromisoformat(cell) if "T" in cell else ORIGIN + timedelta(0, float(cell))
    if type_ == types.DATE:
        return date.fromisoformat(cell)
    if type_ == types.DOUBLE:
        return float(cell)
    return Decimal(cell) if isinstance(type_, types.DecimalType) else json.loads(cell)

"""What libpq is told, for an input or an output."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tidegate.connectors.postgresql import PostgresInput, PostgresOutput
from tidegate.connectors.settings import revealed, seconds
from tidegate.diagnostics import mistake


def parameters_of(settings: PostgresInput | PostgresOutput) -> dict[str, Any]:
    timeout = round(seconds(settings.timeout))
    password = revealed(settings.password)
    try:
        stated = conninfo_to_dict(settings.url, user=settings.username, password=password)
    except psycopg.ProgrammingError:
        hint = "write it as postgresql://USER@HOST:PORT/DATABASE, with libpq's parameters"
        raise mistake("bad-setting", "the `url` is not valid", hint=hint) from None
    usual = {"connect_timeout": timeout, "tcp_user_timeout": 1000 * timeout}
    ours = {"application_name": "tidegate", "client_encoding": "UTF8", "keepalives_idle": timeout}
    return ours | usual | stated

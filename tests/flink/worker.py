"""Runs in Flink's environment. Each line of input holds statements, and gets one line of answer.

It calls Flink's Java interface, so that the environment needs none of PyFlink's large libraries.
"""

import json
import os
import re
import sys

from pyflink.java_gateway import get_gateway

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
flink = get_gateway().jvm.org.apache.flink


def run(statements):
    """Return the types of the columns of the view `probed`, if there is one."""
    settings = flink.configuration.Configuration()
    settings.setString("parallelism.default", "1")
    settings.setString("restart-strategy.type", "none")
    while setting := re.fullmatch(r"SET '(.*)' = '(.*)'", statements[0]):
        settings.setString(*setting.groups())
        statements = statements[1:]
    tables = flink.table.api.TableEnvironment.create(settings)
    for statement in statements:
        getattr(tables.executeSql(statement), "await")()
    if "probed" not in list(tables.listViews()):
        return []
    schema = getattr(tables, "from")("probed").getResolvedSchema()
    return [column.toString() for column in schema.getColumnDataTypes()]


for line in sys.stdin:
    try:
        answer = {"types": run(json.loads(line))}
    except Exception as error:
        causes = re.findall(r"Caused by: (.*)", str(error))
        answer = {"error": "\n".join([*causes[::-1], str(error)[:2000]])}
    print(json.dumps(answer), file=answers, flush=True)

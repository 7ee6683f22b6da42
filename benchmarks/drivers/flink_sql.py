"""Runs a job file's statements in a local Flink. The last one writes the output."""

import json
import sys
from pathlib import Path

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment

job = json.loads(Path(sys.argv[1]).read_text())
configuration = Configuration()
for name, value in job["settings"].items():
    configuration.set_string(name, value)
settings = EnvironmentSettings.new_instance().with_configuration(configuration).build()
environment = TableEnvironment.create(settings)
for statement in job["statements"]:
    environment.execute_sql(statement).wait()

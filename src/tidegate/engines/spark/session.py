"""Starts Spark, or joins the session that the process has already."""

import atexit
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from tidegate.diagnostics import RunError, mistake, run_error
from tidegate.dialects.dialect import SPARK

LOCAL = "local[*]"
EXECUTOR_PATIENCE = 120.0
"""The seconds for which a run waits for a cluster to give it a core."""
_SETTLING = 1.0
"""Executors come one after another, so their number counts when it has stood for so long."""

_MEANING = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "true",
    "spark.sql.variable.substitute": "false",
    # Spark takes what Python reads for tiny, so only sizes that it has measured may decide.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.autoBroadcastJoinThreshold": "10MB",
    # A row of parcels is a megabyte, and is compressed.
    "spark.sql.inMemoryColumnarStorage.batchSize": "16",
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": "16MB",
    "spark.sql.ui.explainMode": "simple",
}
_UNLESS_CONFIGURED = {
    "spark.app.name": "tidegate",
    "spark.master": LOCAL,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    "spark.python.daemon.module": "tidegate.runtime.spark.daemon",
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}

_log_file: Path | None = None


def session(master: str | None, zone: str) -> SparkSession:
    """Return a session of the run's own, whose settings and views no other sees."""
    context = SparkContext._active_spark_context or _started(master)
    if master not in (None, context.master):
        message = f"this process already runs Spark on {context.master}, and cannot use {master}"
        raise mistake("bad-option", message, hint="stop that session first, or name no master")
    return configured(SparkSession.builder.getOrCreate().newSession(), zone)


def configured(spark: SparkSession, zone: str) -> SparkSession:
    """Give a session the settings under which native steps mean what embedded ones do."""
    for name, value in (_MEANING | {"spark.sql.session.timeZone": SPARK.zone(zone)}).items():
        spark.conf.set(name, value)
    return spark


def slots(spark: SparkSession) -> int:
    """Return how many tasks can run at once, when the cluster has given the run its executors."""
    context = spark.sparkContext
    if str(context.master).partition("[")[0] == "local":
        return context.defaultParallelism
    tracker, deadline = context._jsc.sc().statusTracker(), time.monotonic() + EXECUTOR_PATIENCE
    while (found := len(tracker.getExecutorInfos()) - 1) < 1:
        if time.monotonic() > deadline:
            message = f"{context.master} gave this run no executor in {EXECUTOR_PATIENCE:.0f} s"
            raise spark_failure(message, "check that it has workers with free cores and memory")
        time.sleep(0.1)
    if time.time() - context.startTime / 1000 < EXECUTOR_PATIENCE:
        time.sleep(_SETTLING)
    return max(context.defaultParallelism, found)


def spark_failure(message: str, hint: str | None = None) -> RunError:
    """Spark's log is kept from then on."""
    if _log_file:
        atexit.unregister(_remove_log)
        hint = "; ".join(filter(None, [hint, f"Spark's log is in {_log_file}"]))
    return run_error("spark-failed", message, hint=hint)


def _started(master: str | None) -> SparkContext:
    global _log_file
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "2g")
    for noisy in ("py4j", "SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(noisy).disabled = True
    # Standard output is for results, and standard error for the run's own account.
    with NamedTemporaryFile(prefix="tidegate-spark-", suffix=".log", delete=False) as log:
        _log_file = Path(log.name)
        atexit.register(_remove_log)
        try:
            gateway = launch_gateway(popen_kwargs={"stdout": log, "stderr": log})
        except PySparkException:
            hint = "it needs Java 17 or later, on the PATH or named by JAVA_HOME"
            raise spark_failure("Spark could not start", hint) from None
    conf = SparkConf(_jvm=gateway.jvm)
    if master:
        conf.setMaster(master)
    for name, value in _UNLESS_CONFIGURED.items():
        conf.setIfMissing(name, value)
    if _is_on_this_machine(place := conf.get("spark.master", LOCAL)):
        conf.setIfMissing("spark.driver.host", "127.0.0.1")
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        context = SparkContext(conf=conf, gateway=gateway)
    except Py4JError:
        hint = "give --master as in local[4] or spark://host:7077, and check that it is running"
        raise spark_failure(f"Spark could not connect to the master {place}", hint) from None
    if signal.getsignal(signal.SIGINT) is not on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)  # Spark's own would cut a clean stop short.
    atexit.register(context.stop)
    return context


def _is_on_this_machine(master: str) -> bool:
    host = urlsplit(master).hostname if "://" in master else None
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost" or master.startswith("local")


def _remove_log() -> None:
    if _log_file:
        _log_file.unlink(missing_ok=True)

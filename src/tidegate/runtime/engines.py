"""Gives a run to the engine that its options name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidegate.connectors.live import extra
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.embedded import EmbeddedRun
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.outputs import Output

if TYPE_CHECKING:
    from tidegate.runtime.live.reception import Reception
    from tidegate.runtime.live.run import LiveRun
    from tidegate.runtime.stages.cluster import Cluster

Outputs = Callable[[Program], Sequence[Output]]


def bounded_run(
    project: Project,
    outputs: Outputs,
    *,
    also_written: Path | None = None,
    rules: bool = True,
    program: Program | None = None,
    calls: bool = True,
) -> Run:
    if project.options.engine == "embedded":
        return EmbeddedRun(
            project, outputs, also_written=also_written, rules=rules, program=program, calls=calls
        )
    from tidegate.runtime.stages.run import ClusterRun

    connect = cluster_at(project.options.master)
    return ClusterRun(
        connect, project, outputs, also_written=also_written, rules=rules, program=program
    )


def live_run(
    project: Project,
    program: Program,
    outputs: Outputs,
    reception: Reception | None,
    also_written: Path | None,
) -> LiveRun:
    if project.options.engine == "embedded":
        from tidegate.runtime.live.embedded import EmbeddedLiveRun

        return EmbeddedLiveRun(project, program, outputs, reception, also_written=also_written)
    with extra("spark", "Spark"):
        from tidegate.runtime.spark.live_run import SparkLiveRun

    return SparkLiveRun(project, program, outputs, reception, also_written=also_written)


def cluster_at(master: str | None) -> Callable[[str], Cluster[Any]]:
    """Connects once the time zone of the plan is known."""
    return partial(spark_cluster, master)


def spark_cluster(master: str | None, zone: str) -> Cluster[Any]:
    with extra("spark", "Spark"):
        from tidegate.runtime.spark.cluster import SparkCluster

    return SparkCluster.at(master, zone)

"""Some steps of a program as views, for an exported application to go on from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from pyspark.sql import SparkSession

from tidegate.catalog.built_in import BUILT_IN_STREAMS, SET_ASIDE_STREAMS
from tidegate.dialects.spark import View
from tidegate.engines.spark.session import configured
from tidegate.engines.stages.layout import Layout
from tidegate.engines.stages.placement import Placement
from tidegate.plan.nodes import Node, Plan
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.scope import in_reading_order
from tidegate.runtime.outputs import Output, scanned
from tidegate.runtime.spark.cluster import SparkCluster
from tidegate.runtime.stages.file_splits import file_splits
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.optimism import Optimism
from tidegate.runtime.stages.planning import Planning


def frames(
    spark: SparkSession, project: Project, program: Program, nodes: Mapping[str, Node]
) -> dict[str, View]:
    """Host these steps and all that they read. `rejected` and `late` are among the views."""
    plan, cluster = Plan(nodes, program.zone), SparkCluster(configured(spark, program.zone))
    bindings = (b for b in program.bindings if b.stream in scanned(plan) and b.source.bound)
    copies = [Output(name, BUILT_IN_STREAMS[name]) for name in SET_ASIDE_STREAMS]
    planning = Planning(project, program, plan, in_reading_order(bindings), copies)
    results = planning.plan.outputs

    def planner(_: Callable[[Node], bool]) -> tuple[Job, Placement]:
        job, placement = planning.job(cluster.slots, lambda _: False)
        nothing = Plan({}, plan.zone)
        layout = Layout(
            nothing, handed_on=list(dict.fromkeys(results.values())), last=job.layout.last
        )
        return replace(job, layout=layout), placement

    splitter = partial(file_splits, slots=cluster.slots)
    batch = Optimism(cluster, plan.zone).computed(planner, splitter, planning.queried)
    batch.settle(planning.listeners)
    return {name: cluster.view(node, batch.piles) for name, node in results.items()}

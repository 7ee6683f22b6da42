"""The steps that let a key group do its share of another."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.partitions.enclosed import EnclosedStep
from tidegate.engines.embedded.steps.partitions.fill import KeyedFillStep
from tidegate.engines.embedded.steps.partitions.rows import BoundsStep, KeyedStep, SightingsStep
from tidegate.engines.embedded.steps.partitions.rules import FiringsStep, KeyedRulesStep
from tidegate.plan.nodes import partitions

STEPS: Steps = {
    partitions.Bounds: BoundsStep,
    partitions.Keyed: KeyedStep,
    partitions.Sightings: SightingsStep,
    partitions.KeyedFill: KeyedFillStep,
    partitions.KeyedRules: KeyedRulesStep,
    partitions.Firings: FiringsStep,
    partitions.Enclosed: EnclosedStep,
}

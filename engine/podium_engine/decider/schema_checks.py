"""Checking inputs and outputs against their JSON Schemas."""

from podium_engine.decider.world import World
from podium_engine.model.payload import JsonObject
from podium_engine.plan.steps import Plan


def admit_run_input(plan: Plan, given: JsonObject, world: World) -> None:
    """Raise `Invalid` for a new run's input that breaks a schema which is enforced."""

"""Running a workflow in memory, in virtual time, against mocked tasks. It needs no server and no database."""

from podium_engine.runtime.simulation.driver import Limits, Simulated, Surroundings, simulate

__all__ = ["Limits", "Simulated", "Surroundings", "simulate"]

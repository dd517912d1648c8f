"""Running a workflow in memory, in virtual time, against mocked tasks. It needs no server and no database."""

from podium_engine.runtime.simulation.answers import Answer
from podium_engine.runtime.simulation.driver import MOCKED_TYPES, Limits, Played, Simulated, play, simulate
from podium_engine.runtime.simulation.memory import MemoryRun
from podium_engine.runtime.simulation.mocks import Mocks
from podium_engine.runtime.simulation.surroundings import Surroundings

__all__ = [
    "MOCKED_TYPES",
    "Answer",
    "Limits",
    "MemoryRun",
    "Mocks",
    "Played",
    "Simulated",
    "Surroundings",
    "play",
    "simulate",
]

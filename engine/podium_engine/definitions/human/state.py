"""The stored state of a HUMAN task, and the rules on who may answer it."""

from collections.abc import Iterable, Iterator
from typing import Final

import msgspec

from podium_engine.definitions.human.settings import NOBODY, Assignees, Settings
from podium_engine.model.access.names import KEY_PREFIX, PROVIDER_PREFIX
from podium_engine.model.commands import Person
from podium_engine.model.payload import decode
from podium_engine.model.records import Task

# The member of a HUMAN task's output in which Podium records who answered. No caller can write it.
ANSWER_MEMBER: Final = "_answer"
# Every open HUMAN task has the first of these labels.
HUMAN_LABEL: Final = "human"
OVERDUE_LABEL: Final = "overdue"


class HumanState(msgspec.Struct, omit_defaults=True):
    """The settings are fixed when the task opens."""

    settings: Settings = Settings()
    # The same with masked values hidden, if they hold any.
    masked: Settings | None = None
    is_overdue: bool = False

    @property
    def has_settings(self) -> bool:
        return self.settings != Settings()

    @property
    def shown(self) -> Settings:
        return self.masked or self.settings

    def assignees_of(self, settings: Settings) -> Assignees:
        """Return the assignees of `self.settings` or `self.shown`, with those whom the escalation has added."""
        return settings.assignees | (settings.escalates_to if self.is_overdue else NOBODY)

    def labels(self, starters: str | None) -> Iterator[str]:
        assignees = self.assignees_of(self.settings)
        yield HUMAN_LABEL
        yield from assignee_labels(assignees.users, assignees.groups)
        if self.settings.excludes_starter and assignees:
            yield from _excluded_labels(starters)
        if self.is_overdue:
            yield OVERDUE_LABEL

    def refusal(self, person: Person | None, starters: str | None) -> str | None:
        """Return why this person may not answer, or None if they may. `person` is None while authentication is off."""
        if unchecked := self.why_nobody_may_answer(starters, knows_people=person is not None):
            return unchecked
        if person is None:
            return None
        assignees = self.assignees_of(self.settings)
        if person.name not in assignees.users and set(person.groups).isdisjoint(assignees.groups):
            if self.settings.assignees:
                return f"The task is assigned to {self.assignees_of(self.shown)}, and not to {person.name!r}."
            if not person.may_update_tasks:
                return f"The task is not assigned to {person.name!r}, whose role may answer only assigned tasks."
        if self.settings.excludes_starter and excluded_label(person.name) in _excluded_labels(starters):
            return f"{person.name!r} started this run or changed its input, so someone else must answer the task."
        return None

    def why_nobody_may_answer(self, starters: str | None, *, knows_people: bool) -> str | None:
        """Return why a rule cannot be checked, if one cannot."""
        if not knows_people and (self.settings.assignees or self.settings.excludes_starter):
            rule = "has assignees" if self.settings.assignees else "excludes the run's starter"
            return (
                f"The task {rule}, but authentication is off, so Podium cannot tell who answers. "
                "PODIUM_AUTH_ENABLED=true turns it on."
            )
        if self.settings.excludes_starter and starters is None:
            return (
                "The task excludes the run's starter, who is not known: the run was started, or its input was changed, "
                "without authentication or by an older release. Start a new run."
            )
        return None


_read_state = msgspec.json.Decoder(HumanState).decode


def state_of(task: Task) -> HumanState:
    # An attempt that a recovery has reset holds its old state until it starts again.
    return _read_state(task.own_state) if task.own_state and task.started_at else HumanState()


def assignee_labels(users: Iterable[str], groups: Iterable[str]) -> list[str]:
    return [*(f"user:{name}" for name in users), *(f"group:{name}" for name in groups)]


def excluded_label(name: str) -> str:
    """Single sign-on keeps a key apart from a person of the same name by a prefix, but as starters they are one."""
    return f"excluded:{name.removeprefix(KEY_PREFIX).removeprefix(PROVIDER_PREFIX)}"


def _excluded_labels(starters: str | None) -> list[str]:
    return list(dict.fromkeys(map(excluded_label, decode(starters or "[]"))))

"""The traits that every added type has. They are fixed, so that servers with different types decide alike."""

from dataclasses import replace

from podium_engine.definitions.task_spec import TaskSpec
from podium_engine.model.definitions import ADDED_KIND
from podium_engine.model.payload import encode

SHARED = TaskSpec(
    ADDED_KIND,
    "A type that consists of one job.",
    uses_input_template=True,
    is_throttled=True,
    waits_to_retry=True,
    takes_updates=True,
    sends_request=True,
    repeats=True,
    mocking="required",
)
# The fields that an added type's own spec may set. They describe the type, and do not affect a run.
_DESCRIPTIVE = (
    *("name", "summary", "inputs", "required_inputs", "has_fixed_input", "skeleton"),
    *("outputs", "other_outputs", "failure_outputs", "has_fixed_output", "data_output"),
)


def with_shared_traits(spec: TaskSpec) -> TaskSpec:
    own = {name: getattr(spec, name) for name in _DESCRIPTIVE}
    if spec != TaskSpec(**own):
        raise ValueError(f"The spec of the added type {spec.name} may set only {', '.join(_DESCRIPTIVE)}.")
    if unknown := [name for name in spec.required_inputs if name not in spec.inputs]:
        own["inputs"] = spec.inputs | {name: {} for name in unknown}
    # The spec is sent to editors, so a value that is not JSON would otherwise fail the schema of every type.
    encode(own)
    return replace(SHARED, **own)

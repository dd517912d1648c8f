import pytest

from podium_engine.definitions.catalog import Catalog
from podium_engine.definitions.registry import task_types
from podium_engine.model.definitions import TASK_ATTRIBUTES, WorkflowDef, WorkflowTask
from podium_engine.plugin import Requires, TaskSpec, added_type


async def echo(task_input, _context):
    return task_input


def test_a_snapshot_lists_an_added_type_only_if_it_can_run(monkeypatch):
    def plan():
        catalog = Catalog()
        catalog.task_defs["e"] = None
        tasks = [WorkflowTask(name="e", task_reference_name="e", type="ECHO")]
        return catalog.plan(WorkflowDef(name="flow", tasks=tasks), trusted=True)

    requires = Requires(modules=("json",), variables=("ECHO_*_URL",))
    monkeypatch.setitem(task_types(), "ECHO", added_type(TaskSpec("ECHO", "Echoes."), echo, requires=requires))
    assert "ECHO" not in plan().snapshot.added_types
    monkeypatch.setenv("ECHO_MAIN_URL", "set")
    assert "ECHO" in plan().snapshot.added_types


def test_an_added_type_cannot_set_a_trait_that_would_be_ignored():
    with pytest.raises(ValueError, match="may set only"):
        added_type(TaskSpec("ECHO", "Returns its input.", is_retriable=False), echo)


@pytest.mark.parametrize("name", task_types())
def test_a_spec_names_only_fields_and_inputs_that_exist(name):
    spec = task_types()[name].spec
    assert set(spec.required) <= set(spec.fields) <= TASK_ATTRIBUTES.keys()
    assert set(spec.required_inputs) <= spec.inputs.keys()

"""What the benchmark runs. Each worker's task adds one to `n`, so an output proves that every step was done once."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Object = dict[str, Any]

CHAIN_LENGTH = 5
_SCRIPTED_PASSES = 20


class Workload(NamedTuple):
    # The last definition is the one to start.
    definitions: list[Object]
    # Workers are assigned to these round-robin. A run ends with its task of the last type.
    task_types: list[str]
    input: Object
    output: Object
    # How many results workers and HTTP calls give in a run, or how many iterations a scripted loop has.
    tasks: int
    # Says whether a worker fails this attempt, given its type and its retry count.
    fails: Callable[[str, int], bool] = lambda _type, _retries: False
    # The task types that are left to workers of the official Python SDK.
    sdk_types: Sequence[str] = ()

    @property
    def name(self) -> str:
        return str(self.definitions[-1]["name"])


def step(name: str, source: str, **more: object) -> Object:
    passed_on = {"n": f"${{{source}.n}}", "payload": f"${{{source}.payload}}"}
    return {"name": name, "taskReferenceName": name, "inputParameters": passed_on | more}


def system(kind: str, ref: str, given: Object | None = None, **fields: object) -> Object:
    return {"name": ref, "taskReferenceName": ref, "type": kind, "inputParameters": given or {}, **fields}


def worker(name: str, ref: str | None = None, **given: object) -> Object:
    return system("SIMPLE", ref or name, given, name=name)


def fork(*branches: list[Object]) -> tuple[Object, Object]:
    last_refs = [branch[-1]["taskReferenceName"] for branch in branches]
    return system("FORK_JOIN", "fork", forkTasks=branches), system("JOIN", "join", joinOn=last_refs)


def dynamic_fork(**kind: object) -> tuple[Object, Object]:
    """A branch for each of the run's `items`."""
    return system("FORK_JOIN_DYNAMIC", "fan", {"forkTaskInputs": "${workflow.input.items}", **kind}), system(
        "JOIN", "join"
    )


def loop_over_rows() -> Object:
    body = worker("row", n="${loop.output.loopItem.n}")
    return definition(
        "rows", system("DO_WHILE", "loop", items="${workflow.input.rows}", loopCondition="", loopOver=[body])
    )


def rows(count: int) -> list[Object]:
    """Each is about 65 bytes of JSON."""
    return [{"n": n, "email": f"user{n}@example.com", "city": "Wellington"} for n in range(count)]


def definition(name: str, *tasks: Object) -> Object:
    return {"name": name, "version": 1, "tasks": list(tasks)}


def _repeat(passes: int, body: Object, **given: object) -> Object:
    return system("DO_WHILE", "loop", given, loopCondition=f"$.loop['iteration'] < {passes}", loopOver=[body])


def chain(name: str = "chain", payload: object = "x" * 200) -> Workload:
    types = [f"{name}_{index}" for index in range(CHAIN_LENGTH)]
    sources = ["workflow.input", *(f"{each}.output" for each in types)]
    steps = map(step, types, sources)
    return Workload(
        [definition(name, *steps)], types, {"n": 0, "payload": payload}, {"n": 5, "payload": payload}, CHAIN_LENGTH
    )


def large_chain() -> Workload:
    """Each task receives and returns 100 KB of small objects."""
    return chain("large", rows(1600))


def sdk_chain() -> Workload:
    """The SDK's workers run every task but the last, by which the driver sees a run end."""
    whole = chain("sdk")
    return whole._replace(task_types=whole.task_types[-1:], sdk_types=whole.task_types[:-1])


def http_chain(url: str) -> Workload:
    """Every task but the last is an HTTP call to `url`, which adds one as a worker does."""
    source, calls = "workflow.input", []
    for index in range(CHAIN_LENGTH - 1):
        request = {"uri": url, "method": "POST", "body": step("", source)["inputParameters"]}
        calls.append(system("HTTP", f"call_{index}", {"http_request": request}))
        source = f"call_{index}.output.response.body"
    flow = definition("calls", *calls, step("called", source))
    return chain()._replace(definitions=[flow], task_types=["called"])


def scripted_loop(*, workers: bool = False) -> Workload:
    """A JavaScript condition around a JavaScript SWITCH. Each case sets a variable, or is a worker's task."""
    name, count = "worker_loop" if workers else "variable_loop", "${loop.output.iteration}"
    cases = {
        case: [worker(case, n=count) if workers else system("SET_VARIABLE", case, {case: count})]
        for case in ("odd", "even")
    }
    expression = "$.n % 2 == 0 ? 'even' : 'odd'"
    switch = system(
        "SWITCH", "route", {"n": count}, evaluatorType="javascript", expression=expression, decisionCases=cases
    )
    condition = "if ($.loop['iteration'] < $.passes) { true; } else { false; }"
    loop = system(
        "DO_WHILE", "loop", {"passes": "${workflow.input.passes}"}, loopCondition=condition, loopOver=[switch]
    )
    latest = {case: f"${{{case}.output.n}}" if workers else f"${{workflow.variables.{case}}}" for case in cases}
    last = worker(f"{name}_end", None, n=count, **latest)
    passes = _SCRIPTED_PASSES
    output = {"n": passes + 1, "odd": passes - 1 + workers, "even": passes + workers}
    types = [*(list(cases) * 4 if workers else ()), last["name"]]
    return Workload([definition(name, loop, last)], types, {"passes": passes}, output, passes)


def mix() -> Workload:
    """An order: a switch to a task that fails once, a fork, three iterations of a loop, and a sub-workflow.

    The retry is not in the fork, because there Conductor's JOIN often fails before the retry has been scheduled.
    """
    shipping = definition("shipping", step("label", "workflow.input"), step("notify", "label.output"))
    order = definition(
        "order",
        step("validate", "workflow.input"),
        system(
            "SWITCH",
            "route",
            {"n": "${validate.output.n}"},
            evaluatorType="value-param",
            expression="n",
            decisionCases={"1": [step("score", "validate.output")]},
        ),
        system("FORK_JOIN", "fork", forkTasks=[[step(name, "score.output")] for name in ("reserve", "charge")]),
        system("JOIN", "join", joinOn=["reserve", "charge"]),
        _repeat(3, step("pack", "charge.output")),
        step("ship", "pack.output") | {"type": "SUB_WORKFLOW", "subWorkflowParam": {"name": "shipping", "version": 1}},
        step("close", "ship.output", reserved="${reserve.output.n}", passes="${loop.output.iteration}"),
    )
    types = ["validate", "score", "score", "reserve", "charge", "pack", "pack", "pack", "label", "notify", "close"]
    payload = "x" * 5000
    output = {"n": 7, "payload": payload, "reserved": 3, "passes": 3}
    return Workload(
        [shipping, order],
        types,
        {"n": 0, "payload": payload},
        output,
        len(types),
        lambda task_type, retries: task_type == "score" and not retries,
    )


def wide_fork(width: int, *, sub_workflows: bool = False) -> Workload:
    """A wide fork. Its last task gets every branch's output, which exposes a JOIN that missed one."""
    child = definition("branch_flow", step("branch", "workflow.input"))
    kind = {"forkTaskWorkflow": "branch_flow"} if sub_workflows else {"forkTaskName": "branch"}
    tasks = (
        *dynamic_fork(**kind),
        {"name": "gather", "taskReferenceName": "gather", "inputParameters": {"n": 0, "all": "${join.output.*.n}"}},
    )
    given = {"items": [{"n": 0, "payload": "x" * 200}] * width}
    flow = definition("fork_of_workflows" if sub_workflows else "fork_of_tasks", *tasks)
    return Workload([child, flow], ["branch"] * 63 + ["gather"], given, {"n": 1, "all": [1] * width}, width + 1)


def long_loop(passes: int, *, inline: bool = False, **given: object) -> Workload:
    count = {"n": "${loop.output.iteration}"}
    script = system("INLINE", "lap", count | {"evaluatorType": "javascript", "expression": "$.n"})
    body = script if inline else {"name": "lap", "taskReferenceName": "lap", "inputParameters": count}
    last = {"name": "tally", "taskReferenceName": "tally", "inputParameters": count}
    flow = definition(f"loop_{passes}_{int(inline)}_{len(given)}", _repeat(passes, body, **given), last)
    return Workload([flow], ["lap", "tally"], {}, {"n": passes + 1}, 1 if inline else passes + 1)

"""The workflows that the harness runs, and what each must leave behind.

Every result has a mark, a number that no other result has. A worker adds its mark to the trail that it was given, so
a run's output spells out which results it was built from.
"""

from typing import NamedTuple

from tests.support.definitions import event, fan_out, fork, loop, simple, sub, task, wait, workflow

TASK_TYPES = ("pick", "pack", "bulk")
RESPONSE_SECONDS = 3
QUEUE_PREFIX = "chaos_"
REQUESTS, REPLIES = "requests", "COMPLETED"
PASSES = (1, 2)

# A worker fails this task with a terminal error, until an operator has seen its run fail.
GATE = "gate"
SUBTREE = "subtree"
TREES = ("tree", "large_tree", SUBTREE)

_KEY = "${workflow.input.key}"
_PASS = "${loop.output.iteration}"


class Flow(NamedTuple):
    definition: dict
    # The references of its records. Each ends once, after any number of attempts that failed or timed out.
    refs: str
    # Its output, with a reference in braces for the mark stored there. None if it ends by being terminated.
    trail: str | None
    # The flow of the one other run that it leads to.
    leads_to: str | None = None
    # What an operator does to it: "terminate", "retry", or "terminate and retry".
    operator: str | None = None
    # The least and the most time from the start to the operator's first action.
    operator_seconds: tuple[float, float] = (0, 0)
    # The length of the list `items` in its input.
    width: int = 0
    # Whether an operator's action or a failure may cancel its attempts, which a retry then repeats.
    is_interruptible: bool = False


def _work(ref, trail, task_type="pick"):
    given = {"key": _KEY, "trail": trail}
    return simple(ref, given, name=task_type, retryCount=100, responseTimeoutSeconds=RESPONSE_SECONDS)


def _after(ref):
    return f"${{{ref}.output.trail}}"


def _passes_of(ref):
    return " ".join(f"${{loop.output.{number}.{ref}.trail}}" for number in PASSES)


def _flow(name, tasks, output, *expected, **more):
    return name, Flow(workflow(*tasks, name=name, outputParameters={"trail": output}), *expected, **more)


def _wide_fork(name, width):
    refs = [f"_bulk_{index}" for index in range(width)]
    return _flow(
        name,
        [fan_out("${workflow.input.items}", forkTaskName="bulk")],
        " ".join(f"${{join.output.{ref}.trail}}" for ref in refs),
        " ".join(["fan", *refs, "join"]),
        " ".join(f"{{key}}.{index}>{{{ref}}}" for index, ref in enumerate(refs)),
        width=width,
    )


def _batch(name, width):
    refs = [f"a__{index + 1}" for index in range(width)]
    body = [_work("a", "${each.output.loopItem.trail}", "bulk")]
    return _flow(
        name,
        [task("FOR_EACH", "each", {"items": "${workflow.input.items}", "maxConcurrency": 25}, loopOver=body)],
        " ".join(f"${{each.output.results[{index}].trail}}" for index in range(width)),
        " ".join(["each", *refs]),
        " ".join(f"{{key}}.{index}>{{{ref}}}" for index, ref in enumerate(refs)),
        width=width,
    )


def _tree(name, *first, **operator):
    """It forks into two subtrees, which go on doubling every second until the root is terminated."""
    tasks = [*first, fork(*([sub(ref, SUBTREE, {"key": _KEY})] for ref in ("left", "right")))]
    return _flow(name, tasks, None, "pause fork left right join", None, **operator)


def input_of(flow, key):
    items = [{"key": key, "trail": f"{key}.{index}"} for index in range(FLOWS[flow].width)]
    return {"key": key} | ({"items": items} if items else {})


FLOWS = dict(
    [
        _flow("chain", [_work("a", _KEY), _work("b", _after("a"), "pack")], _after("b"), "a b", "{key}>{a}>{b}"),
        _flow(
            "fork",
            [fork([_work("a", _KEY)], [_work("b", _KEY, "pack")]), _work("c", f"{_after('a')}+{_after('b')}")],
            _after("c"),
            "fork a b join c",
            "{key}>{a}+{key}>{b}>{c}",
        ),
        _flow(
            "loop",
            # `Number` keeps this condition in the sandbox.
            [loop(f"Number({len(PASSES)})", _work("a", f"{_KEY}.{_PASS}"))],
            _passes_of("a"),
            "loop a__1 a__2",
            "{key}.1>{a__1} {key}.2>{a__2}",
        ),
        _flow(
            "timer",
            [wait("pause", duration="1s"), _work("a", _KEY)],
            _after("a"),
            "pause a",
            "{key}>{a}",
        ),
        _flow(
            "parent",
            [sub("sub", "child", {"key": _KEY}), _work("b", _after("sub"), "pack")],
            _after("b"),
            "sub b",
            "{key}>{a}>{b}",
            "child",
        ),
        _flow("child", [_work("a", _KEY)], _after("a"), "a", "{key}>{a}"),
        _flow("terminated", [sub("sub", "waiting", {"key": _KEY})], None, "sub", None, "waiting", operator="terminate"),
        _flow("waiting", [wait("for_ever")], None, "for_ever", None),
        _flow("announcer", [event("news", "conductor", {"key": _KEY})], _KEY, "news", "{key}", "follower"),
        _flow("follower", [_work("a", _KEY)], _after("a"), "a", "{key}>{a}"),
        # A reply does not name its pass, so nothing but deduplication keeps a repeat from ending the next one.
        _flow(
            "asker",
            [
                loop(
                    len(PASSES),
                    event("ask", f"sqs:{QUEUE_PREFIX}{REQUESTS}", {"key": _KEY, "pass": _PASS}),
                    wait("answer"),
                )
            ],
            _passes_of("answer"),
            "loop ask__1 answer__1 ask__2 answer__2",
            "{key}.1>{answer__1} {key}.2>{answer__2}",
        ),
        # Its child fails, which cancels the other branch if that is still open. A retry resumes both.
        _flow(
            "retried",
            [
                fork([_work("a", _KEY)], [sub("sub", "failing", {"key": _KEY})]),
                _work("b", f"{_after('a')}+{_after('sub')}", "pack"),
            ],
            _after("b"),
            "fork a sub join b",
            "{key}>{a}+{key}>{c}>{gate}>{b}",
            "failing",
            operator="retry",
            is_interruptible=True,
        ),
        _flow(
            "failing",
            [_work("c", _KEY), _work(GATE, _after("c"), "pack")],
            _after(GATE),
            "c gate",
            "{key}>{c}>{gate}",
            is_interruptible=True,
        ),
        _flow(
            "interrupted",
            [_work("a", _KEY), _work("b", _after("a"), "pack"), wait("pause", duration="1s")],
            _after("b"),
            "a b pause",
            "{key}>{a}>{b}",
            operator="terminate and retry",
            operator_seconds=(0, 0.1),
            is_interruptible=True,
        ),
        _wide_fork("wide_fork", 30),
        _wide_fork("large_fork", 1000),
        _batch("batch", 40),
        _batch("large_batch", 1000),
        _tree("tree", operator="terminate", operator_seconds=(2, 4)),
        _tree("large_tree", operator="terminate", operator_seconds=(6, 9)),
        _tree(SUBTREE, wait("pause", duration="1s")),
    ]
)

# Of every 100 starts. The local SQS is slow, so few use it.
SHARES = {"chain": 32, "fork": 17, "loop": 12, "parent": 15, "timer": 5, "announcer": 5, "asker": 3}
SHARES |= {"terminated": 5, "retried": 3, "interrupted": 3}
# These are started in turn, between the others.
HEAVY = ("tree", "wide_fork", "batch", "large_tree", "large_fork", "large_batch")

# The children of a dynamic fork take their settings from this.
BULK_TASK = _work("bulk", None, "bulk")["taskDefinition"]

HANDLER = {
    "name": "follow",
    "event": "conductor:announcer:news",
    "active": True,
    "actions": [{"action": "start_workflow", "start_workflow": {"name": "follower", "input": {"key": "${key}"}}}],
}

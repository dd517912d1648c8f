"""Holding the database to what the clients were told. Each check yields a run's id, or None, and what is wrong."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from podium_engine.model.records import discard_key
from tests.system.chaos.evidence import Request
from tests.system.chaos.flows import FLOWS, GATE, SUBTREE, TREES

_OPEN = ("RUNNING", "PAUSED")
_RETRIED = ("FAILED", "TIMED_OUT")
# Only an operator's retry follows these.
_INTERRUPTED = ("CANCELED", "FAILED_WITH_TERMINAL_ERROR")
_ENDED_BY = {"a timeout": "TIMED_OUT", "a cancellation": "CANCELED"}
_TREE_LIMIT = "PODIUM_MAX_OPEN_RUNS_PER_TREE"
_PARENTS = ("parent", "terminated", "retried")
_REFS = {name: frozenset(flow.refs.split()) for name, flow in FLOWS.items()}


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


class _Case:
    def __init__(self, evidence):
        self.told, self.stored = evidence.told, evidence.stored
        self.runs = {run.id: run for run in self.stored.runs}
        self.runs_by_key = _grouped(self.stored.runs, lambda run: run.key)
        self.attempts = {attempt.id: attempt for attempt in self._attempts_with_discarded()}
        self.attempts_by_run = _grouped(self._attempts_with_discarded(), lambda attempt: attempt.run_id)
        self.results_by_task = _grouped(self.told.results, lambda result: result.task_id)

    def _attempts_with_discarded(self):
        """As in Conductor, a retry that resumes a failed child replaces the cancelled attempts of the other branches.

        Those are put back here. In a flow that no operator retries they stay missing, and the checks report them.
        """
        discards = {each.successor_id: each.key for each in self.stored.discards}
        claims = {discard_key(each.task_id): each for each in self.told.hand_outs if self.is_interruptible(each.run_id)}
        for attempt in self.stored.attempts:
            if (key := discards.get(attempt.id)) and self.is_interruptible(attempt.run_id):
                hand_out = claims.get(key)
                claim = {"id": hand_out.task_id, "worker_id": hand_out.worker_id} if hand_out else {"id": key}
                ending = {"status": "CANCELED", "ended_at": 0, "mark": None}
                yield replace(attempt, poll_count=1, retry_count=attempt.retry_count - 1, **claim, **ending)
            yield attempt

    def runs_of(self, key, flow):
        return [run for run in self.runs_by_key.get(key, ()) if run.flow == flow]

    def steps_of(self, run_id):
        """The attempts at each reference, oldest first."""
        return _grouped(self.attempts_by_run.get(run_id, ()), lambda attempt: attempt.ref)

    def is_interruptible(self, run_id):
        return run_id in self.runs and FLOWS[self.runs[run_id].flow].is_interruptible

    def followers(self, flows):
        """Each finished run of these flows, with the runs that it led to."""
        for run in self.stored.runs:
            if run.flow in flows and run.status not in _OPEN:
                yield run, self.runs_of(run.key, FLOWS[run.flow].leads_to)


def no_run_is_lost(case):
    for key, started in case.told.starts.items():
        for run_id in set(started.run_ids) - {run.id for run in case.runs_of(key, started.flow)}:
            yield run_id, f"the start of {key} was acknowledged, but there is no such run"
    for run, children in case.followers(_PARENTS):
        if not children:
            yield run.id, "its sub-workflow does not exist"


def one_run_for_each_key(case):
    for key, started in case.told.starts.items():
        if len(runs := case.runs_of(key, started.flow)) > 1:
            yield runs[0].id, f"the key {key} also started {', '.join(run.id for run in runs[1:])}"
    for run in case.stored.runs:
        if run.key not in case.told.starts:
            yield run.id, f"nobody started a run with the key {run.key}"


def no_run_is_stuck(case):
    for key, started in case.told.starts.items():
        if not started.run_ids:
            yield None, f"the start of {key} was never answered"
    for run in case.stored.runs:
        if run.status in _OPEN:
            records = [f"{each.ref} {each.status}" for each in case.attempts_by_run.get(run.id, ())]
            yield run.id, f"this {run.flow} is still {run.status}, with {records}"


def no_run_advances_twice(case):
    for run in case.stored.runs:
        repeatable = _RETRIED + _INTERRUPTED if case.is_interruptible(run.id) else _RETRIED
        for ref, attempts in case.steps_of(run.id).items():
            is_one_line = [each.retry_count for each in attempts] == list(range(len(attempts)))
            if not is_one_line or any(each.status not in repeatable for each in attempts[:-1]):
                yield run.id, f"{ref} has the attempts {[(each.retry_count, each.status) for each in attempts]}"
            if ref not in _REFS[run.flow]:
                yield run.id, f"a {run.flow} should have no {ref}"
    for run, children in case.followers(_PARENTS):
        if len(children) > 1:
            yield run.id, f"it has {len(children)} sub-workflows"
    for task_id, children in _grouped(case.stored.runs, lambda run: run.parent_task_id).items():
        if task_id and len(children) > 1:
            yield children[0].id, f"the task {task_id} also started {', '.join(run.id for run in children[1:])}"


def an_attempt_goes_to_one_worker(case):
    for task_id, hand_outs in _grouped(case.told.hand_outs, lambda each: each.task_id).items():
        first, attempt = hand_outs[0], case.attempts.get(task_id)
        if len(hand_outs) > 1:
            yield first.run_id, f"the attempt {task_id} went to {[each.worker_id for each in hand_outs]}"
        elif not attempt or (attempt.poll_count, attempt.worker_id) != (1, first.worker_id):
            yield first.run_id, f"the attempt {task_id} went to {first.worker_id}, but is stored as {attempt}"


def an_acknowledged_result_is_stored(case):
    """Unless its attempt had ended: by a timeout or cancellation before the answer, or by a competing result."""
    for task_id, results in case.results_by_task.items():
        timely = [each for each in results if not each.sent_after]
        if answered := [each.acknowledged_at for each in timely if each.acknowledged_at]:
            attempt = case.attempts.get(task_id)
            endings = [("TIMED_OUT", None), *((each.status, each.mark) for each in timely)]
            endings += [("CANCELED", None)] * case.is_interruptible(timely[0].run_id)
            if not attempt or (attempt.status, attempt.mark) not in endings or attempt.ended_at > min(answered):
                yield timely[0].run_id, f"{timely} was acknowledged, but the attempt is stored as {attempt}"
    for attempt in case.stored.attempts:
        if attempt.kind == "SIMPLE" and attempt.status in ("COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR"):
            sent = [(each.status, each.mark) for each in case.results_by_task.get(attempt.id, ())]
            if (attempt.status, attempt.mark) not in sent:
                yield attempt.run_id, f"no worker sent the result of {attempt}"


def a_late_or_repeated_result_changes_nothing(case):
    for result in case.told.results:
        if result.sent_after and (attempt := case.attempts.get(result.task_id)):
            is_revived = attempt.status != _ENDED_BY.get(result.sent_after, attempt.status)
            if is_revived or attempt.mark == result.mark:
                yield result.run_id, f"a result that was sent after {result.sent_after} left {attempt}"


def a_message_has_its_effect_once(case):
    fates = _grouped(case.stored.fates, lambda fate: fate.message_id)
    for (run_id, ref), copies in _grouped(case.told.replies, lambda reply: (reply.run_id, reply.ref)).items():
        outcomes = [(reply.mark, fate.outcome) for reply in copies for fate in fates.get(reply.message_id, ())]
        applied = [mark for mark, outcome in outcomes if outcome == "APPLIED"]
        ended_by = [each.mark for each in case.steps_of(run_id).get(ref, ())]
        if len(applied) != 1 or ended_by != applied:
            yield run_id, f"the replies to {ref} had the outcomes {outcomes}, and it was ended by {ended_by}"
        for reply in copies:
            if reply.message_id not in fates:
                yield run_id, f"nothing came of the message {reply.message_id}"
    for fate in case.stored.fates:
        if fate.outcome == "DEAD_LETTER":
            yield fate.run_id, f"the message {fate.message_id} became a dead letter: {fate.detail}"
    for run, followers in case.followers(["announcer"]):
        if len(followers) != 1:
            yield run.id, f"its event made a handler start {len(followers)} runs"


def an_event_is_sent_at_least_once(case):
    asked = {
        Request(attempt.run_id, attempt.ref): attempt.status
        for attempt in case.stored.attempts
        if attempt.ref.startswith("ask__")
    }
    received = Counter(case.told.requests)
    for request, status in asked.items():
        if status == "COMPLETED" and not received[request]:
            yield request.run_id, f"{request.ref} is COMPLETED, but its message never came"
    for request in received.keys() - asked.keys():
        yield request.run_id, f"a message came from {request.ref}, which was never committed"


def an_operation_has_its_effect_once(case):
    """Each termination of an `interrupted` run cancels one attempt, and each retry repeats one that was interrupted."""
    for run_id, operations in _grouped(case.told.operations, lambda each: each.run_id).items():
        if not case.is_interruptible(run_id):
            continue
        family = [
            each for run in case.runs_by_key[case.runs[run_id].key] for each in case.attempts_by_run.get(run.id, ())
        ]
        terminations = [each for each in operations if each.action == "terminate"]
        if terminations:
            interrupted = [each for each in family if each.status == "CANCELED"]
            tries, acknowledged_at = terminations[0].tries, terminations[0].acknowledged_at
            if len(interrupted) > tries:
                yield run_id, f"{tries} tries to terminate it cancelled {interrupted}"
            if acknowledged_at and all(each.ended_at > acknowledged_at for each in interrupted):
                yield run_id, "its termination was acknowledged, but had cancelled nothing"
        else:
            interrupted = [each for each in family if (each.ref, each.status) == (GATE, "FAILED_WITH_TERMINAL_ERROR")]
            if len(interrupted) != 1:
                yield run_id, f"it should have failed once, but did so at {interrupted}"
        retries = [each for each in operations if each.action == "retry"]
        least, most = sum(bool(each.acknowledged_at) for each in retries), sum(each.tries for each in retries)
        if not least <= len(interrupted) <= most:
            yield (
                run_id,
                f"{least} of {most} tries to retry it were acknowledged, after {len(interrupted)} interruptions",
            )


def a_terminated_tree_stops(case):
    for operation in case.told.operations:
        if (root := case.runs.get(operation.run_id)) and root.flow in TREES and operation.acknowledged_at:
            for run in case.runs_of(root.key, SUBTREE):
                if run.created_at > operation.acknowledged_at and run.id in case.attempts_by_run:
                    yield run.id, f"it started {run.created_at - operation.acknowledged_at} ms after its root had ended"
    for run in case.stored.runs:
        if run.flow in TREES and run.status not in _OPEN:
            # If faults delay the termination, the tree reaches the limit on its open runs, and fails.
            if run.status != "TERMINATED" and not (run.status == "FAILED" and _TREE_LIMIT in (run.reason or "")):
                yield run.id, f"this {run.flow} is {run.status}: {run.reason}"
            if unended := [each for each in case.attempts_by_run.get(run.id, ()) if not each.ended_at]:
                yield run.id, f"it has ended, but not its attempts {unended}"


def outputs_are_right(case):
    for run in case.stored.runs:
        flow, steps = FLOWS[run.flow], case.steps_of(run.id)
        if run.status in _OPEN or run.flow in TREES:
            continue
        status, last = ("COMPLETED", "COMPLETED") if flow.trail else ("TERMINATED", "CANCELED")
        endings = {ref: attempts[-1].status for ref, attempts in steps.items()}
        # A sub-workflow that had not begun when its parent was terminated gets no tasks.
        if run.status == status == "TERMINATED" and run.parent_task_id and not steps:
            continue
        if (run.status, endings) != (status, dict.fromkeys(_REFS[run.flow], last)):
            yield run.id, f"this {run.flow} is {run.status}, with {endings}"
        elif flow.trail:
            family = (each for member in case.runs_by_key[run.key] for each in case.attempts_by_run.get(member.id, ()))
            marks = defaultdict(str, {each.ref: each.mark for each in family if each.status == "COMPLETED"})
            marks["key"] = run.key
            if run.trail != (expected := flow.trail.format_map(marks)):
                yield run.id, f"its output is {run.trail!r}, but its stored results make {expected!r}"


def a_history_agrees_with_its_records(case):
    """Each run and attempt has an unbroken chain of statuses up to its stored one, with each of its claims."""
    records = {run.id: (run.id, run.status, 0) for run in case.stored.runs}
    records |= {each.id: (each.run_id, each.status, each.poll_count) for each in case.stored.attempts}
    chains = _grouped(case.stored.transitions, lambda each: each.subject_id)
    for subject_id in records.keys() - chains.keys():
        yield records[subject_id][0], f"its history has no event of {subject_id}"
    for subject_id, chain in chains.items():
        last, kinds = chain[-1], Counter(each.kind for each in chain)
        if [each.previous for each in chain] != [None, *(each.status for each in chain[:-1])]:
            yield last.run_id, f"the events of {subject_id} have a gap or a repeat: {[each.kind for each in chain]}"
        # A worker's late result can be recorded after its attempt has been discarded.
        is_gone = [each.kind for each in chain if each.kind != "reported"][-1:] == ["discarded"]
        told = None if is_gone else (last.run_id, last.status, kinds["claimed"] - kinds["released"])
        if told != records.get(subject_id):
            yield last.run_id, f"its history gives {subject_id} as {told}, but its record as {records.get(subject_id)}"


def nothing_is_left_over(case):
    for table, run_id in case.stored.leftovers:
        yield run_id, f"a row is left in {table}"


def servers_fail_cleanly(case):
    for surprise in case.told.surprises:
        yield None, surprise


def namespaces_on_other_nodes_keep_going(case):
    for outage in case.told.node_outages:
        if outage.refusals or not outage.completed_runs:
            yield None, f"a namespace on the other node did not keep going: {outage}"


CHECKS = (
    no_run_is_lost,
    one_run_for_each_key,
    no_run_is_stuck,
    no_run_advances_twice,
    an_attempt_goes_to_one_worker,
    an_acknowledged_result_is_stored,
    a_late_or_repeated_result_changes_nothing,
    a_message_has_its_effect_once,
    an_event_is_sent_at_least_once,
    an_operation_has_its_effect_once,
    a_terminated_tree_stops,
    outputs_are_right,
    a_history_agrees_with_its_records,
    nothing_is_left_over,
    servers_fail_cleanly,
)


def findings(evidence):
    """What each check found, which is nothing if all is well."""
    case = _Case(evidence)
    on_citus = [namespaces_on_other_nodes_keep_going] if evidence.told.node_outages else []
    return {check: list(check(case)) for check in (*CHECKS, *on_citus)}

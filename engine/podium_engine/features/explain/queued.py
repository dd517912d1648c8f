"""Explaining tasks that wait for their due time, for capacity under a limit, or for a worker."""

from podium_engine.decider.records import is_polled
from podium_engine.definitions.registry import added_type_names, advice_to_run
from podium_engine.features.explain import pollers, queries
from podium_engine.features.explain.context import RunContext
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.explain.wording import ago, are, as_sentence, moment, sentences, up_to
from podium_engine.model.records import Task, queue_name
from podium_engine.model.wording import counted, duration_in_words
from podium_engine.runtime.plans import load_limits


async def delayed(context: RunContext, task: Task) -> Finding:
    """Explain a task that is not due yet."""
    context.needs_decider(task.due_at)
    when, quoted = moment(task.due_at, context.now), await context.quote(task.reason)
    is_offered_again = task.started_at or not (task.retry_count or task.delay_seconds)
    if is_offered_again and is_polled(task) and not task.callback_seconds:
        text = f"was not given to a worker, because the blob store could not be read. It is offered again {when}."
        finding = Finding("BLOB_STORE", "problem", text, "wait for the blob store")
    elif is_offered_again:
        worker = f"The worker {await context.quote(task.worker_id)!r}" if task.worker_id else "Its worker"
        text = f"is not finished. {worker} asked for it to be offered again {when}."
        finding = Finding("CALLBACK", "info", text, "wait for a callback")
    elif task.retry_count:
        step = context.step(task)
        retries = step.definition.retry_count if step.task.retry_count is None else step.task.retry_count
        text = f"will be retried {when}, as attempt {task.retry_count + 1} of {max(retries, task.retry_count) + 1}."
        last = quoted and f"The last attempt ended with: {as_sentence(quoted)}"
        finding = Finding("RETRY", "info", sentences(text, last), "wait to be retried")
    else:
        finding = Finding("START_DELAY", "info", f"has a startDelay, and begins {when}.", "wait out a startDelay")
    if is_polled(task) and task.callback_seconds:
        call = context.call(
            "To make the run's delayed tasks due now", "POST", f"/workflow/{context.run.id}/resetcallbacks"
        )
        finding = finding._replace(http=call)
    return finding._replace(due_time=task.due_at)


async def limited(context: RunContext, task: Task) -> Finding | None:
    found = await load_limits(
        context.connection, context.explain_context.catalog, [(context.plan, task, context.step(task))]
    )
    if not (definition := found.get(task.id)):
        return None
    name, window_ms = task.def_name, definition.rate_limit_frequency_in_seconds * 1000
    use = await queries.limit_use(context.connection, name, context.now, window_ms)
    if definition.limits_concurrency and use.in_progress >= (most := definition.concurrent_exec_limit or 0):
        text = (
            f"is held by the concurrentExecLimit of {name!r}, which is {most:,}: {counted(use.in_progress, 'task')} "
            f"{are(use.in_progress)} in progress. It starts in its turn as those end."
        )
        return Finding("CONCURRENCY_LIMIT", "info", text, f"wait under the concurrency limit of {name!r}")
    if definition.limits_rate and use.handed_out >= (most := definition.rate_limit_per_frequency) and use.next_expiry:
        period = counted(definition.rate_limit_frequency_in_seconds, "second")
        text = (
            f"is held by the rate limit of {name!r}, which is {most:,} in {period}. "
            f"The next may begin {moment(use.next_expiry, context.now)}."
        )
        return Finding("RATE_LIMIT", "info", text, f"wait under the rate limit of {name!r}", use.next_expiry)
    return None


async def for_worker(context: RunContext, task: Task) -> Finding:
    if task.status == "IN_PROGRESS":
        finding = await _held(context, task)
    elif task.due_at > context.now:
        finding = await delayed(context, task)
    else:
        finding = await limited(context, task) or await _in_queue(context, task)
    return finding._replace(queue=(task.task_type, task.domain))


async def _held(context: RunContext, task: Task) -> Finding:
    worker = f"the worker {await context.quote(task.worker_id)!r}" if task.worker_id else "a worker that gave no id"
    timeout, due_time = context.timeout(task)
    last_update = (
        f"Its last update was {ago(task.updated_at, context.now)}." if task.updated_at > task.started_at else ""
    )
    text = sentences(
        f"is held by {worker}, and began {moment(task.started_at, context.now)}.",
        last_update,
        timeout or "It has no timeout.",
        "If it seems stuck, look at the worker's log.",
    )
    return Finding("WORKING", "info", text, f"of {task.task_type!r} are with workers", due_time)


async def _in_queue(context: RunContext, task: Task) -> Finding:
    place, since = pollers.queue_in_words(task.task_type, task.domain), max(task.due_at, task.scheduled_at)
    if not await queries.is_ready(context.connection, task.id):
        context.needs_decider(since)
    finding, (timeout, due_time) = await _why_not_taken(context, task), context.timeout(task)
    verb, length = (
        ("has waited", f" for {duration_in_words(context.now - since)}")
        if context.now - since >= 1000
        else ("waits", "")
    )
    text, of_first = (sentences(f"{verb} {at}{length}.", finding.text, timeout) for at in (f"in {place}", "there"))
    return finding._replace(text=text, of_many=f"wait in {place}", of_first=of_first, due_time=due_time)


async def _why_not_taken(context: RunContext, task: Task) -> Finding:
    now, name = context.now, queue_name(task.task_type, task.domain)
    of_type = await context.explain_context.polls(task.task_type, pollers.MAX_POLLS_READ)
    own = next((poll for poll in of_type if poll.domain == (task.domain or "")), None)
    if own and pollers.is_recent(own, now):
        ahead = await queries.ahead_in_queue(context.connection, name, context.run.priority, task)
        line = f"It is behind {up_to(ahead, queries.MAX_COUNTED, 'other task')}." if ahead else "It is next."
        polled = f"The queue was last polled {pollers.by_whom(own, now)}."
        return Finding(
            "QUEUED", "info", sentences(line, polled, "More workers would shorten the wait." if ahead else "")
        )
    is_busy = own is not None and await queries.workers_hold_any(context.connection, name)
    polls = await context.explain_context.polls(None, pollers.MAX_POLLS_READ)
    why = pollers.why_unpolled(task.task_type, task.domain, own, polls, now, is_busy=is_busy)
    return Finding("NO_WORKER", "problem", sentences(why, _why_a_worker(task)))


def _why_a_worker(task: Task) -> str:
    if task.kind in ("SIMPLE", "DYNAMIC"):
        return ""
    if task.kind in added_type_names():
        return (
            f"This server runs {task.kind}, but the run began on a server that could not, so its tasks go to workers. "
            "Give every server the same extras, plugins and variables, and start a new run."
        )
    advice = advice_to_run(task.kind)
    return sentences(
        f"Podium does not run tasks of the type {task.kind!r} itself.",
        f"{advice} Only runs that start afterwards are affected." if advice else "",
    )

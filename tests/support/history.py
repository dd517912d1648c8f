"""Reading a run's history, and comparing it with the run's records."""


def history(api, run_id, size=1000, **params):
    events, start = [], "0"
    while start is not None:
        page = api.get(f"/podium/workflows/{run_id}/history", start=start, size=size, **params)
        events, start = events + page["events"], page["nextStart"]
    return events


def lines(events):
    """As in "a ended COMPLETED". The run's own events have no reference."""
    return [
        f"{each['referenceTaskName'] or 'run'} {each['type'].partition('.')[2]} {each['status']}" for each in events
    ]


def of_type(events, kind):
    return [each for each in events if each["type"] == kind]


def disagreements(run, events):
    """The events must form an unbroken chain of statuses for the run and for each attempt, ending in the stored one."""
    last, problems = {}, []
    for event in (each for each in events if each["type"] != "task.reported"):
        subject = event["taskId"] or run["workflowId"]
        earlier = last.get(subject, {"status": None, "type": None})
        if event["previousStatus"] != earlier["status"] or earlier["type"] == "task.discarded":
            problems.append(f"{subject}: {event['type']} from {event['previousStatus']} follows {earlier['type']}")
        last[subject] = event
    told = {subject: event["status"] for subject, event in last.items() if event["type"] != "task.discarded"}
    stored = {run["workflowId"]: run["status"]} | {task["taskId"]: task["status"] for task in run["tasks"]}
    return problems + [
        f"{subject} is {stored.get(subject)}, but its history ends in {told.get(subject)}"
        for subject in sorted(told.keys() | stored.keys())
        if told.get(subject) != stored.get(subject)
    ]

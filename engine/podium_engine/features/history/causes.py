"""The word that the API gives for each stored cause, which is mostly the name of a command's class."""

from podium_engine.model import events

# The cause of an event that is derived from a record, because that is older than the history.
NOT_RECORDED = "NotRecorded"

STORED_CAUSES = {
    "start": ("Start", "Begin"),
    "schedule": (events.SCHEDULE,),
    "poll": (events.POLL,),
    "disconnect": ("Release",),
    "result": ("UpdateTask", "UpdateByRef", "UpdateState", "EndTask"),
    "signal": ("Signal",),
    "answer": ("AnswerTask",),
    "message": ("Reply", "ByMessage", "PushMessage"),
    "job": ("JobDone", "ScriptsDone"),
    "timer": ("Wake",),
    "continuation": (events.CONTINUATION,),
    "limit": ("Admitted", "PermitGranted", "ReviewPermit"),
    "sub-workflow": ("ChildEnded", "ChildReopened", "ChildWasHeld", "ChildCleansUp"),
    "parent": ("CancelChild",),
    "pause": ("Pause",),
    "resume": ("Resume",),
    "terminate": ("Terminate", "TerminateWithRoot"),
    "retry": ("Retry", "ReviveChild"),
    "rerun": ("Rerun",),
    "restart": ("Restart",),
    "upgrade": ("Upgrade",),
    "skip": ("Skip",),
    "purge": ("Purge",),
    "keepLastN": (events.KEEP_LAST_N,),
    "cache": (events.CACHE,),
    "fault": (events.FAULT,),
    "unknown": (NOT_RECORDED,),
}
OTHER_REQUEST = "request"
_WORDS = {stored: word for word, names in STORED_CAUSES.items() for stored in names}


def word_for(stored_cause: str) -> str:
    return _WORDS.get(stored_cause, OTHER_REQUEST)

"""An upper bound on throughput: a server on Podium's HTTP stack that runs chains in memory and stores nothing.

It is also the service that the benchmark's HTTP tasks call, at /api/add-one.

Run it with: python -m bench.ceiling PORT
"""

import asyncio
import contextlib
import itertools
import sys
from collections import defaultdict
from typing import Any

import msgspec
import uvicorn
from starlette.types import Receive, Scope, Send

from bench.workloads import CHAIN_LENGTH

_ids = itertools.count()
_queues: defaultdict[int, asyncio.Queue[dict[str, Any]]] = defaultdict(asyncio.Queue)
_outputs: dict[str, object] = {}


def _pass_on(run_id: str, values: dict[str, Any]) -> None:
    if values["n"] == CHAIN_LENGTH:
        _outputs[run_id] = values
    else:
        task = {"taskId": run_id, "workflowInstanceId": run_id, "retryCount": 0, "inputData": values}
        _queues[values["n"]].put_nowait(task)


async def _answer(path: str, body: Any) -> object:
    match path.split("/")[2:]:
        case ["workflow"]:
            _pass_on(run_id := str(next(_ids)), body["input"])
            return msgspec.Raw(run_id.encode())
        case ["tasks", "update-v2"]:
            _pass_on(body["workflowInstanceId"], body["outputData"])
            own = _queues[body["outputData"]["n"] - 1]
            return None if own.empty() else own.get_nowait()
        case ["tasks", "poll", "batch", name]:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    return [await _queues[int(name[-1])].get()]
            return []
        case ["add-one"]:
            return body | {"n": body["n"] + 1}
        case ["workflow", run_id, "status"]:
            return {"status": "COMPLETED" if run_id in _outputs else "RUNNING", "output": _outputs.get(run_id)}
    return None


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    body, has_more = b"", True
    while has_more:
        message = await receive()
        body, has_more = body + message.get("body", b""), message.get("more_body", False)
    answer = await _answer(scope["path"], body and msgspec.json.decode(body))
    data = b"" if answer is None else msgspec.json.encode(answer)
    headers = [(b"content-length", b"%d" % len(data)), (b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": data})


if __name__ == "__main__":
    options: dict[str, Any] = {"lifespan": "off", "access_log": False, "proxy_headers": False, "timeout_keep_alive": 75}
    uvicorn.run(app, port=int(sys.argv[1]), **options)

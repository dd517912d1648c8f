"""The job that runs a decision's scripts in the sandbox, whose processes root runs take in turns."""

import asyncio

import msgspec

from podium_engine.model.commands import ScriptsDone
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.records import Job
from podium_engine.model.scripts import Script, ScriptResult
from podium_engine.runtime.background import until_available
from podium_engine.runtime.jobs.handler import JobSecrets
from podium_engine.runtime.jobs.turns import Turns
from podium_engine.runtime.namespaces.shares import Share
from podium_engine.runtime.protocols import SecretSource
from podium_engine.sandbox import Sandbox
from podium_engine.sandbox.script_calls import run_script_call

# Most of these wait for a process. They are held so that the callers who started them can wait for their results.
SCRIPT_JOBS_AT_ONCE = 256


class ScriptJobs:
    def __init__(self, sandbox: Sandbox, vault: SecretSource, share: Share) -> None:
        self._share = share
        # While the namespace gives way, another's script starts at once.
        self._beside_others = asyncio.Semaphore(max(sandbox.workers - 1, 1))
        self._sandbox = sandbox
        self._vault = vault
        # One process is left for event handlers' conditions, syntax checks and simulations.
        self._turns = Turns(capacity=sandbox.max_processes - 1, share=sandbox.workers)

    async def perform(self, job: Job, _: object) -> ScriptsDone:
        calls = msgspec.json.decode(job.payload, type=list[ScriptCall])
        secrets = await JobSecrets(self._vault).values([use for call in calls for use in call.secret_uses])

        async def in_turn(call: ScriptCall) -> ScriptResult:
            with await self._turns.take(job.root_id):
                async with self._share.few_at_once(self._beside_others):
                    return await run_script_call(call, self._run, secrets, self._vault.redactor)

        results = await asyncio.gather(*map(in_turn, calls))
        return ScriptsDone(job.id, {call.key: result for call, result in zip(calls, results, strict=True)})

    async def _run(self, script: Script) -> ScriptResult:
        """Wait while no process can start. Running the job again would repeat the scripts that have finished."""
        return await until_available(lambda: self._sandbox.run(script))

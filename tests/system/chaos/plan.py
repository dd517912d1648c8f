"""What the seed fixes: the starts, the faults, and how each client behaves. How they interleave is left to chance."""

import itertools
import random
from typing import NamedTuple

from tests.system.chaos.flows import FLOWS, HEAVY, SHARES
from tests.system.chaos.links import REQUESTS, RESPONSES

APIS = ("api-1", "api-2")
DECIDERS = ("decider-1", "decider-2")
SERVERS = APIS + DECIDERS

# Each kind with its targets, and the least and most that it lasts, in leases.
FAULTS = {
    "kill an API server": (APIS, 0, 0.1),
    "kill a decider": (DECIDERS, 0, 0.1),
    "pause": (SERVERS, 0.05, 0.4),
    # At the real lease, some of these also outlast the 20 seconds for which Postgres lets a transaction idle.
    "pause past the leases": (SERVERS, 1.1, 1.6),
    "cut the database": (SERVERS, 0.05, 0.3),
    "partition that holds data": (SERVERS, 0.05, 0.6),
    "partition that drops data": (SERVERS, 0.05, 0.6),
    "lose commits": (APIS, 0.1, 0.3),
    "lose answers to commits": (SERVERS, 0.1, 0.3),
    "lose SQS deletes": (("sqs",), 0.2, 0.4),
    "lose answers to SQS sends": (("sqs",), 0.2, 0.3),
    "crash Postgres": (("postgres",), 0, 0.05),
    "restart Postgres": (("postgres",), 0, 0.05),
}
# With `--citus`. These leave out whatever would make requests fail in a namespace whose worker node is well.
CITUS_FAULTS = {
    "kill its worker node": (("workers",), 0.3, 0.5),
    "kill the other worker node": (("workers",), 0.3, 0.5),
    "move the namespace": (("namespace",), 0, 0),
    "move it by citus_schema_move": (("namespace",), 0, 0),
    "kill an API server": (APIS[:1], 0, 0.1),
    "kill a decider": (DECIDERS, 0, 0.1),
}
_BOOT_SECONDS = 4
_DIRECTIONS = [(REQUESTS, RESPONSES), (REQUESTS,), (RESPONSES,)]
# The local SQS is slow. Above this many starts a second, the runs that use it do not become more frequent.
_MAX_RATE_FOR_SQS = 35
# The first three heavy runs come early, so that a short run has one of each kind.
_FIRST_HEAVY_STARTS = (20, 60, 100)
_STARTS_PER_HEAVY = 1500


class Start(NamedTuple):
    at: float
    key: str
    flow: str
    # Whether it is sent twice at once.
    is_doubled: bool
    # How long after the start an operator acts, in the flows that have one.
    operator_seconds: float


class Fault(NamedTuple):
    at: float
    kind: str
    target: str
    seconds: float
    # What a partition affects.
    directions: tuple[str, ...] = ()


def _dealt(chance, deck):
    """The whole deck before any card comes again, so that a short run has some of everything."""
    while True:
        yield from chance.sample(deck, len(deck))


def plan_starts(seed, rate):
    """They never run out."""
    chance = random.Random(f"{seed} starts")
    flows = _dealt(chance, [flow for flow, share in SHARES.items() for _ in range(share)])
    heavy = itertools.cycle(HEAVY)
    for n in itertools.count():
        flow = next(heavy if n in _FIRST_HEAVY_STARTS or (n and n % _STARTS_PER_HEAVY == 0) else flows)
        if flow == "asker" and chance.random() * rate > _MAX_RATE_FOR_SQS:
            flow = "chain"
        yield Start(n / rate, f"k{n}", flow, chance.random() < 0.05, chance.uniform(*FLOWS[flow].operator_seconds))


def plan_faults(seed, seconds, count, lease_seconds, kinds=FAULTS):
    """Faults overlap, but each goes to a target that is free, or else to the one that will be soonest."""
    chance, free_at, faults = random.Random(f"{seed} faults"), {}, []
    directions = _dealt(chance, _DIRECTIONS)
    for number, kind in enumerate(itertools.islice(_dealt(chance, list(kinds)), count)):
        targets, least, most = kinds[kind]
        at, lasts = (number + chance.random()) * seconds / count, chance.uniform(least, most) * lease_seconds
        target = min(chance.sample(targets, len(targets)), key=lambda each: max(free_at.get(each, 0), at))
        free_at[target] = max(free_at.get(target, 0), at) + lasts + _BOOT_SECONDS * kind.startswith("kill")
        faults.append(Fault(at, kind, target, lasts, next(directions) if kind.startswith("partition") else ()))
    return faults


def conduct_of_worker(seed, key, ref, retry_count):
    conducts = {"completes": 87, "fails": 6, "reports again": 3, "reports twice at once": 3, "reports late": 1}
    return random.Random(f"{seed} {key} {ref} {retry_count}").choices(list(conducts), list(conducts.values()))[0]


def replies_twice(seed, key):
    return random.Random(f"{seed} {key}").random() < 0.5

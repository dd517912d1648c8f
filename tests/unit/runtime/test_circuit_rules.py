"""When a circuit opens, how long it pauses, and which job probes it."""

import pytest

from podium_engine.runtime.circuits import rules
from podium_engine.runtime.circuits.outcomes import PeerFailure
from podium_engine.runtime.circuits.rules import Request, Streak, choose_probe
from podium_engine.store.circuits import Key

DOWN = PeerFailure("It is down.")
SHOP = Key("http", "shop")


def in_sequence(requests, gap_ms=0):
    streak = Streak()
    return [streak.add([each], n * gap_ms, began_turn=2 * n, turn=2 * n + 1) for n, each in enumerate(requests)]


def test_the_fifth_different_request_opens_a_circuit():
    assert in_sequence("abcde") == [False] * 4 + [True]


def test_neither_repeats_nor_rare_failures_open_a_circuit():
    assert not any(in_sequence("abcd" * 5))
    assert not any(in_sequence("abcdefghij", gap_ms=2501))


def test_equal_requests_that_were_in_flight_together_each_count():
    streak = Streak()
    assert [streak.add("a", 0, began_turn=n, turn=5 + n) for n in range(5)][-2:] == [False, True]


def test_the_pause_doubles_up_to_its_cap():
    circuit, pauses = rules.opened(SHOP, DOWN, 0), []
    for _ in range(7):
        pauses.append(circuit.due_at // 1000)
        circuit = rules.after_failed_probe(circuit, DOWN, 0)
    assert pauses == [1, 2, 4, 8, 16, 30, 30]


@pytest.mark.parametrize(("asked", "pause"), [(0.1, 1), (90, 90), (float("inf"), 3600)])
def test_retry_after_lengthens_the_pause_up_to_an_hour(asked, pause):
    assert rules.opened(SHOP, DOWN._replace(retry_after_seconds=asked), 0).due_at == pause * 1000


def test_a_probe_is_the_request_least_like_those_that_failed_and_then_the_one_that_failed_longest_ago():
    first, second, other = Request("1", ["reports", "1"]), Request("2", ["reports", "2"]), Request("3", ["orders"])
    assert choose_probe([first, second, other], []) == first
    assert choose_probe([first, second, other], [first]) == other
    assert choose_probe([first, second, other], [first, other]) == second
    assert choose_probe([first, second], [first, second, first]) == second

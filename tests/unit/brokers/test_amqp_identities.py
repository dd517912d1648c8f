"""The ids of RabbitMQ messages that have none. A new `Identities` stands for the consumer after a crash."""

import asyncio

from podium_engine.brokers.amqp.identities import Identities, Unnamed, may_be_repeat


class Stored(dict):
    removals = 0

    def __bool__(self):
        return True

    async def find(self, queue, digests):
        return sorted((digest, each) for each, digest in self.items() if digest in digests)

    async def change(self, queue, added, removed):
        self.update(added)
        for each in removed:
            del self[each]

    async def remove_older(self, queue, seconds):
        self.removals += 1


def assign(identities, digests, *, again=False):
    return asyncio.run(identities.assign([Unnamed(each, again) for each in digests]))


def ack(identities, ids):
    asyncio.run(identities.before_ack(ids))


def test_equal_messages_get_their_own_ids_and_get_them_back_in_order():
    stored = Stored()
    ids = assign(Identities(stored, "q"), "aab")
    *known, unseen = assign(Identities(stored, "q"), "aaba", again=True)
    assert known == ids and len({*ids, unseen}) == 4


def test_a_first_delivery_is_never_taken_for_a_redelivery():
    stored = Stored()
    assert assign(Identities(stored, "q"), "a") != assign(Identities(stored, "q"), "a")


def test_a_redelivery_that_equals_an_acknowledged_message_is_in_doubt_through_further_crashes():
    before = Identities(stored := Stored(), "q")
    ack(before, acked := assign(before, "a"))
    held = assign(before, "b")
    ids = assign(Identities(stored, "q"), "aba", again=True)
    assert list(map(may_be_repeat, ids)) == [True, False, True]
    assert ids[1:2] == held and not {*ids} & {*acked}
    assert assign(Identities(stored, "q"), "aba", again=True) == ids


def test_one_consumer_never_gives_an_id_twice():
    identities = Identities(Stored(), "q")
    ack(identities, first := assign(identities, "a", again=True))
    assert assign(identities, "a", again=True) != first


def test_where_content_repeats_each_redelivery_is_in_doubt_and_none_gets_an_acknowledged_id():
    before = Identities(stored := Stored(), "q")
    ack(before, first := assign(before, "a"))
    ack(before, second := assign(before, "a"))
    ids = assign(Identities(stored, "q"), "aa", again=True)
    assert all(map(may_be_repeat, ids)) and not {*first, *second} & set(ids)


def test_an_id_left_from_an_earlier_crash_does_not_displace_a_messages_own():
    before = Identities(stored := Stored(), "q")
    ack(before, assign(before, "a"))
    own = assign(Identities(stored, "q"), "a")
    assert assign(Identities(stored, "q"), "a", again=True) == own


def test_a_message_in_doubt_that_was_acknowledged_does_not_give_its_id_to_another():
    before = Identities(stored := Stored(), "q")
    ack(before, assign(before, "a"))
    ack(after := Identities(stored, "q"), first := assign(after, "a", again=True))
    assert assign(Identities(stored, "q"), "a", again=True) != first


def test_nothing_expires_while_redeliveries_are_arriving():
    identities = Identities(stored := Stored(), "q")
    assign(identities, "a", again=True)
    assert stored.removals == 0
    assign(identities, "b")
    assert stored.removals == 1

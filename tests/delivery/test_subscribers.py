"""Who is owed what, through acknowledgements, absences, restarts and power cuts. No broker is needed."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.delivery import uptime
from deglare.delivery.ledger import MAX_GAPS, Subscriber
from deglare.delivery.subscribers import MAX_NAMES
from deglare.errors import ConfigError
from deglare.mqtt.messages import Command
from tests.support.small_kiosk import SmallKiosk

DAY_S = 86400


class Desk(SmallKiosk):
    """A kiosk that never connects. Making another on the same folder is a restart."""

    def __init__(self, folder, **outbox):
        super().__init__(folder, "mqtt://127.0.0.1:1", outbox=outbox)

    def obey(self, action, **fields):
        return self.subscribers.obey(Command(action=action, **fields))

    def publish(self, count=1):
        for _ in range(count):
            held = self.outbox.find(self.take()[1].sequence)
            held.due.clear()
            self.outbox.mark(held, "taken")  # as by a viewer
        return held.result

    def account(self, name):
        return self.subscribers.readings()["subscribers"][name]

    @property
    def sequences(self):
        return [held.result.sequence for held in self.outbox.held()]

    def events(self):
        said = [json.loads(message.payload) for message in iter(self.queue.next_event, None)]
        return [
            (each["event"], each.get("sequence", each.get("code")), each.get("subscribers")) for each in said
        ]


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    for name in "ab":
        desk.obey("join", name=name)
    return desk


def test_a_capture_stays_until_every_name_has_acknowledged_it(desk, tmp_path):
    desk.publish()
    desk.obey("ack", sequence=1)
    desk.obey("ack", sequence=1, name="a")
    assert desk.subscribers.readings()["held"] == [], "or a plain subscriber would fetch it again for a day"
    desk = Desk(tmp_path)
    assert (desk.sequences, desk.account("a").owed, desk.account("b").owed) == ([1], 0, 1)
    assert desk.obey("resend", name="b").resent == [1] and desk.obey("resend", name="a").resent == []
    desk.obey("ack", sequence=1, name="b")
    assert not list((tmp_path / "k1").iterdir()) and desk.events() == []


@pytest.mark.parametrize("name", [None, "a"])
def test_an_ack_for_another_capture_of_the_same_number_deletes_nothing(tmp_path, name):
    desk = Desk(tmp_path)
    result = desk.publish()
    assert desk.obey("ack", sequence=1, capture_id="from before the wipe", name=name).ok
    assert desk.sequences == [1]
    desk.obey("ack", sequence=1, capture_id=result.id, name=name)
    assert desk.sequences == []


def test_an_owed_capture_is_overdue_after_five_minutes_and_lost_after_a_day(desk, tmp_path, caplog):
    desk.publish(2)
    for sequence in (1, 2):
        desk.obey("ack", sequence=sequence, name="a")
    desk.age(301)
    assert desk.sequences == [1, 2] and "to b are overdue" in desk.faults.current[0].message
    desk.age(DAY_S)
    assert desk.events() == [
        *(
            ("fault", "overdue", None),
            ("expired", 1, ["b"]),
            ("expired", 2, ["b"]),
            ("recovered", "overdue", None),
        )
    ]
    assert "capture 2 was dropped, with no ack from b" in caplog.text
    desk = Desk(tmp_path)
    assert (desk.account("a").lost, desk.account("b").lost) == ([], [(1, 2)])
    assert desk.subscribers.readings()["losses"] == {"expired": 2}
    desk.obey("join", name="b", sequence=2)
    assert desk.account("b").lost == []


def test_an_expiry_that_the_user_has_set_holds_for_all(tmp_path):
    desk = Desk(tmp_path, expiry_s=300)
    desk.obey("join", name="a")
    desk.publish()
    desk.age(301)
    assert desk.sequences == [] and desk.account("a").lost == [(1, 1)]


def test_a_name_that_leaves_takes_nothing_from_the_others(desk):
    desk.publish(2)
    desk.obey("ack", sequence=1, name="a")
    desk.obey("leave", name="b")
    assert (desk.sequences, desk.names) == ([2], {"a"})
    desk.obey("leave", name="a")
    assert desk.sequences == [2]
    desk.age(301)
    assert desk.events() == [("unacknowledged", 2, None)]


def test_a_full_outbox_drops_first_what_somebody_has(tmp_path):
    desk = Desk(tmp_path, max_captures=2)
    desk.obey("join", name="a")
    desk.publish(2)
    desk.obey("ack", sequence=2, name="b")
    desk.publish()
    assert (desk.sequences, desk.events()) == ([1, 3], [("evicted", 2, ["a"])])


def test_a_power_cut_names_what_it_took_from_ram(desk, tmp_path):
    desk.publish(3)
    desk.obey("ack", sequence=2, name="a")
    shutil.rmtree(tmp_path / "k1")
    desk = Desk(tmp_path)
    assert desk.events() == [("evicted", 1, ["a", "b"]), ("evicted", 2, ["b"]), ("evicted", 3, ["a", "b"])]
    assert (desk.account("a").lost, desk.account("b").lost) == ([(1, 1), (3, 3)], [(1, 3)])


def test_a_power_cut_is_a_loss_without_names_too_if_nobody_got_the_capture(tmp_path):
    desk = Desk(tmp_path)
    desk.publish()
    desk.take()
    shutil.rmtree(tmp_path / "k1")
    assert Desk(tmp_path).events() == [("unacknowledged", 1, None), ("evicted", 2, None)]


def test_an_outbox_on_a_disk_keeps_its_ages_through_a_reboot(desk, tmp_path, monkeypatch):
    desk.publish()
    desk.age(1000)
    desk.outbox.save()
    monkeypatch.setattr(uptime, "boot_id", lambda: "another boot")
    monkeypatch.setattr(uptime.time, "monotonic", lambda: 40.0)
    (held,) = Desk(tmp_path).outbox.held()
    assert 1040 <= held.entry.age_s < 1200


def test_a_long_absence_is_forgotten_and_its_gap_is_still_named(desk):
    desk.publish(2)
    desk.outbox.ledger.subscribers["b"].heard_at -= 8 * DAY_S
    desk.subscribers.tend()
    assert (desk.names, desk.events()) == ({"a"}, [("forgotten", None, ["b"])])
    desk.publish(3)
    for sequence in (1, 2, 3, 5):
        desk.obey("ack", sequence=sequence, name="a")
    desk.obey("join", name="b")
    assert (desk.account("b").lost, desk.account("b").owed) == ([(1, 3), (5, 5)], 1)


def test_one_worker_has_a_capture_until_it_lets_go(desk):
    result = desk.publish()
    claim = {"sequence": 1, "capture_id": result.id}
    assert desk.obey("claim", name="a", worker="w1", **claim).ok
    assert desk.obey("claim", name="a", worker="w2", **claim).error.code == "taken"
    assert desk.obey("fetch", name="a", worker="w2").resent == [] == desk.account("a").missing
    assert desk.obey("fetch", name="b", worker="w3").resent == [1], "another name has its own turn"
    desk.obey("release", name="a", worker="w1")
    assert desk.obey("fetch", name="a", worker="w2").resent == [1]
    for name in "ab":
        desk.obey("ack", name=name, **claim)
    assert desk.obey("claim", name="a", worker="w1", **claim).error.code == "taken"
    assert desk.obey("claim", name="a", worker="w1", sequence=9, capture_id="lost here").ok


def test_names_are_limited(tmp_path):
    desk = Desk(tmp_path)
    replies = [desk.obey("join", name=f"n{number}") for number in range(MAX_NAMES + 1)]
    assert replies[-2].ok and replies[-1].error.code == "too_many_subscribers"


def test_a_damaged_ledger_loses_no_capture_and_a_newer_one_is_refused(desk, tmp_path):
    desk.publish()
    (tmp_path / "k1.json").write_text("{")
    assert Desk(tmp_path).sequences == [1]
    (tmp_path / "k1.json").write_text('{"format": 2}')
    with pytest.raises(ConfigError, match="newer release"):
        Desk(tmp_path)


@given(st.lists(st.integers(1, 200)))
def test_the_gaps_cover_every_loss_and_stay_few(losses):
    subscriber = Subscriber(heard_at=0)
    for sequence in losses:
        subscriber.lose(sequence, sequence)
    covered = {each for first, last in subscriber.lost for each in range(first, last + 1)}
    assert len(subscriber.lost) <= MAX_GAPS and covered >= set(losses)
    assert covered == set(losses) or len(set(losses)) > MAX_GAPS

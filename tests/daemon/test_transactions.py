"""A front end's label for a run of pages."""

import signal
import time

import pytest

from tests.support.kiosk import glossy_page
from tests.support.mosquitto import wait_for


def captured(listener):
    """The label of a capture that is taken now."""
    return listener.wait_json("capture/result", id=listener.command("capture")["capture_id"])["transaction"]


def test_captures_carry_the_label_that_was_open_at_their_exposure(running, platen, pipeline, listener):
    with running(automatic=True):
        listener.wait_json("status", state="running", transaction=None)
        assert listener.command("begin", transaction="order 17")["ok"]
        listener.wait_json("status", transaction="order 17")
        pipeline.open.clear()
        platen.pixels = glossy_page(0)
        listener.wait_json("event", event="exposed")
        assert listener.command("begin", transaction="order 18")["ok"]
        assert listener.command("end", transaction="order 17")["error"]["code"] == "not_open"
        assert not listener.json("event", event="transaction_ended"), "its capture is still on the way"
        pipeline.open.set()
        listener.wait_json("capture/result", sequence=1, transaction="order 17")
        listener.wait_json("event", transaction="order 17", sequence=1, code="replaced")

        assert captured(listener) == "order 18"
        assert listener.command("end")["ok"] and listener.command("end")["ok"]
        listener.wait_json("event", transaction="order 18", sequence=2, code="end")
        assert captured(listener) is None
    assert len(listener.json("event", event="transaction_ended")) == 2


@pytest.mark.parametrize("limit", ["transaction_idle_s", "transaction_max_s"])
def test_a_forgotten_transaction_ends_by_itself(running, listener, limit):
    with running(**{limit: 0.5}):
        listener.wait_json("status", state="running")
        listener.command("begin", transaction="forgotten")
        if limit == "transaction_max_s":  # however busy the kiosk is
            wait_for(lambda: time.sleep(0.1) or captured(listener) is None)
        listener.wait_json("event", event="transaction_ended", transaction="forgotten", code="expired")
        assert captured(listener) is None


def test_a_transaction_stays_open_through_a_crash_and_stays_out_of_the_log(kiosk, listener):
    with kiosk() as running:
        listener.wait_json("status", state="running")
        assert listener.command("begin", transaction="Müller / 7")["ok"]
        running.stop(signal.SIGKILL)
        wait_for(lambda: listener.payloads("availability") == [b"online", b"offline"], "the will")
        listener.messages.clear()
        running.start()
        listener.wait_json("status", state="running", transaction="Müller / 7")
        assert captured(listener) == "Müller / 7"
        assert "Müller" not in running.log

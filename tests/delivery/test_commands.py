import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import MQTTMessage

from deglare.delivery.gate import CommandGate, refusal
from deglare.delivery.send_queue import SendQueue
from deglare.mqtt.messages import Reply


class Desk:
    def __init__(self, rate=50, past=()):
        self.queue, self.acted = SendQueue(), []
        self.gate = CommandGate(rate, self.queue, past)
        self.outcome = lambda command: Reply(id=command.id, ok=True)

    def send(self, payload, name="command", retain=False):
        """The replies that it brings."""
        message = MQTTMessage(topic=f"deglare/k1/{name}".encode())
        message.payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        message.retain = retain
        self.gate.receive(message, lambda command: self.acted.append(command) or self.outcome(command))
        return [json.loads(reply.payload) for reply in iter(self.queue.next_reply, None)]


@pytest.mark.parametrize(
    ("payload", "options", "code", "reply_id"),
    [
        (b"capture", {}, "invalid", None),
        (b'{"id": "\xff", "action": "capture"}', {}, "invalid", None),
        (b"[" * 4000, {}, "invalid", None),
        ({"id": "a", "action": "reboot"}, {}, "invalid", "a"),
        ({"id": "a", "action": "capture", "path": "/etc"}, {}, "invalid", "a"),
        ({"id": "a", "action": "ack"}, {}, "invalid", "a"),
        ({"id": "a", "action": "ack", "sequence": True}, {}, "invalid", "a"),
        ({"id": "a", "action": "capture", "format": 2}, {}, "invalid", "a"),
        ({"id": "a", "action": "join", "name": "a/#"}, {}, "invalid", "a"),
        ({"id": "a", "action": "fetch", "name": "a", "worker": "+"}, {}, "invalid", "a"),
        ({"id": "a", "action": "claim", "name": "a"}, {}, "invalid", "a"),
        ({"id": "a", "action": "begin", "transaction": "a\nb"}, {}, "invalid", "a"),
        ({"id": "a" * 5000, "action": "capture"}, {}, "too_large", None),
        ({"id": "a", "action": "capture"}, {"retain": True}, "retained", "a"),
        ({"id": "a", "action": "pause"}, {"name": "command/delivery"}, "forbidden", "a"),
    ],
)
def test_a_bad_command_is_answered_and_does_not_act(payload, options, code, reply_id):
    desk = Desk()
    (reply,) = desk.send(payload, **options)
    assert (reply["ok"], reply["error"]["code"], reply["id"]) == (False, code, reply_id)
    assert not desk.acted


values = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["ack", "capture"])
)


@given(
    st.binary(min_size=1) | st.dictionaries(st.sampled_from(["id", "action", "sequence", "format"]), values)
)
def test_anything_gets_exactly_one_reply(payload):
    desk = Desk()
    (reply,) = desk.send(payload)
    assert reply["ok"] == bool(desk.acted)


def test_a_repeated_id_acts_once_unless_it_failed():
    desk, command = Desk(), {"id": "a", "action": "capture"}
    desk.outcome = lambda command: None
    assert desk.send(command) == desk.send(command) == []
    desk.gate.answer(desk.acted[0], refusal("a", "camera", "unplugged"))
    desk.outcome = lambda command: Reply(id=command.id, ok=True, sequence=len(desk.acted))
    done = desk.send(command)[-1]
    for sequence in range(1, 1500):
        desk.send({"id": f"n{sequence}", "action": "ack", "sequence": sequence})
    assert desk.send(command) == [done]
    assert [each.action for each in desk.acted].count("capture") == 2


def test_an_id_is_forgotten_in_time():
    past = [(Reply(id="old", ok=True), time.monotonic() - 660), (Reply(id="new", ok=True), time.monotonic())]
    desk = Desk(past=past)
    for command_id in ("old", "new"):
        desk.send({"id": command_id, "action": "capture"})
    assert [command.id for command in desk.acted] == ["old"]


def test_an_error_of_our_own_is_answered_as_such(caplog):
    desk = Desk()
    desk.outcome = lambda command: {}["missing"]
    (reply,) = desk.send({"action": "preview"})
    assert reply["error"]["code"] == "failed" and "KeyError" in caplog.text


def test_a_flood_of_resend_leaves_the_operator_its_commands():
    desk = Desk(rate=1)
    assert not [desk.send({"action": "resend"})[0] for _ in range(100)][-1]["ok"]
    assert desk.send({"action": "capture"})[0]["ok"]


def test_a_flood_is_refused_after_a_burst():
    desk = Desk(rate=1)
    replies = [desk.send({"action": "preview"})[0] for _ in range(100)]
    assert all(reply["ok"] for reply in replies[:10])
    assert sum(reply["ok"] for reply in replies) < 20
    assert {reply["error"]["code"] for reply in replies if not reply["ok"]} == {"rate_limited"}

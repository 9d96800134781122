"""Giving a kiosk a command and waiting for its reply, as `Kiosk` and the viewer both do."""

import threading

from deglare.client.inbox import Inbox
from deglare.client.subscription import DENIED, Subscription
from deglare.errors import BrokerError
from deglare.mqtt.messages import Command, Reply


def request(
    subscription: Subscription,
    inbox: Inbox,
    changed: threading.Condition,
    device_id: str,
    command: Command,
    timeout_s: float,
) -> Reply | None:
    """The kiosk's reply; None if the time ran out, or a capture that it asked for came first.

    `changed` guards the inbox. Raises BrokerError if the broker is away, or denies the command.
    """
    command_id, denials = command.id or "", subscription.denials
    with changed:
        inbox.replies[command_id] = None

    def is_over() -> bool:
        answered = inbox.replies[command_id] or inbox.requested.get(command_id)
        return bool(answered) or subscription.denials > denials or subscription.closed

    try:
        if not subscription.send(device_id, command):
            raise BrokerError(subscription.problem)
        with changed:
            changed.wait_for(is_over, timeout_s)
            if not inbox.replies[command_id] and subscription.denials > denials:
                raise BrokerError(DENIED)
            return inbox.replies[command_id]
    finally:
        with changed:
            del inbox.replies[command_id]

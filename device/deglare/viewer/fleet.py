"""Every kiosk on the broker, as the page needs it. The viewer only looks on: it acknowledges no capture."""

import threading
import time
from collections import defaultdict
from typing import Any
from uuid import uuid4

from deglare.client.inbox import Inbox
from deglare.client.received import ReceivedCapture
from deglare.client.request import request
from deglare.client.subscription import CAPTURE_TOPICS, Subscription
from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, ConfigError
from deglare.mqtt import topics
from deglare.mqtt.connection import RefusedError
from deglare.mqtt.messages import Action, Command
from deglare.viewer.kiosk_view import KioskView
from deglare.viewer.pairing import Pair, Pairing

PREVIEW_EVERY_S = 4.0
"""A kiosk sends raw frames for ten seconds after each `preview`."""
UNWATCHED_AFTER_S = 5.0
FRAME_WAIT_S = 2.0
REPLY_WAIT_S = 30.0


class Fleet:
    """The subscription is never used under the lock: paho holds one of its own while it calls us."""

    def __init__(self, config: MqttConfig, device_id: str | None) -> None:
        self._changed = threading.Condition()
        self._kiosks: defaultdict[str, KioskView] = defaultdict(KioskView)
        self._inbox = Inbox(acknowledge=False)
        self._subscription = Subscription(config, device_id, CAPTURE_TOPICS, self._receive, self._wake)

    def run(self, stop: threading.Event) -> None:
        """Reach the broker, however long that takes, and tidy up each second until `stop`."""
        opened = False
        while not stop.is_set():
            if not opened:
                try:
                    self._subscription.open()
                    opened = True
                except (BrokerError, ConfigError) as error:
                    self._subscription.problem = str(error)
                    self._subscription.refused = isinstance(error, RefusedError)
            self._tidy()
            stop.wait(1.0)
        self._subscription.close()

    def describe(self) -> dict[str, Any]:
        now = time.monotonic()
        with self._changed:
            kiosks = [
                {"id": device_id, **view.describe(now)} for device_id, view in sorted(self._kiosks.items())
            ]
        broker = self._subscription
        return {
            "broker": {"url": broker.config.broker, "problem": broker.problem, "refused": broker.refused},
            "kiosks": kiosks,
        }

    def find_capture(self, device_id: str, sha256: str) -> ReceivedCapture | None:
        with self._changed:
            view = self._kiosks.get(device_id)
            return view.find_capture(sha256) if view else None

    def next_frame(self, device_id: str, shown: str) -> Pair | None:
        """Wait a while for a frame other than the one `shown`. Being asked is what keeps frames coming."""
        now = time.monotonic()
        with self._changed:
            if not (view := self._kiosks.get(device_id)):
                return None
            newly_watched, ask_again = view.live is None, now - view.previewed_at > PREVIEW_EVERY_S
            view.live = live = view.live or Pairing()
            view.watched_at = now
        if newly_watched:
            self._subscription.listen(device_id, topics.FRAME, topics.RAW_FRAME)
        if ask_again and self._subscription.send(device_id, Command(action="preview")):
            view.previewed_at = now
        with self._changed:
            fresh = self._changed.wait_for(lambda: live.newest and live.newest.name != shown, FRAME_WAIT_S)
            return live.newest if fresh else None

    def command(self, device_id: str, action: Action) -> str | None:
        """Give a kiosk a command. Returns what went wrong, if anything."""
        view = self._kiosks.get(device_id)
        if not view or view.presence.word(time.monotonic()) == "offline":
            return "the kiosk is offline"
        try:
            reply = request(
                self._subscription,
                self._inbox,
                self._changed,
                device_id,
                Command(id=uuid4().hex, action=action),
                REPLY_WAIT_S,
            )
        except BrokerError as error:
            return str(error)
        if reply:
            return reply.error.message if reply.error else None
        return self._subscription.problem or "the kiosk does not answer"

    def _tidy(self) -> None:
        now, unwatched = time.monotonic(), []
        with self._changed:
            for device_id, view in self._kiosks.items():
                view.forget_old_captures(now)
                if view.live and now - view.watched_at > UNWATCHED_AFTER_S:
                    unwatched.append((device_id, view))
        for device_id, view in unwatched:
            self._subscription.ignore(device_id, topics.FRAME, topics.RAW_FRAME)
            view.live = None  # only now, so that a page that has just come back subscribes after this

    def _wake(self) -> None:
        with self._changed:
            for view in self._kiosks.values() if self._subscription.problem else ():
                view.presence.doubt()
            self._changed.notify_all()

    def _receive(self, device_id: str, name: str, payload: bytes, retained: bool) -> None:
        now = time.monotonic()
        with self._changed:
            view = self._kiosks[device_id]
            if name in (topics.FRAME, topics.RAW_FRAME):
                if view.live:
                    view.live.add(payload, name == topics.RAW_FRAME)
            elif name == topics.EVENT:
                view.add_event(payload)
            else:
                self._inbox.receive(device_id, name, payload, now, retained)
            if name in (topics.STATUS, topics.AVAILABILITY) and not payload:  # its owner has retired it
                del self._kiosks[device_id]
            elif name in (topics.STATUS, topics.AVAILABILITY):
                view.presence.add(name, payload, retained, now)
            while capture := self._inbox.next_capture(now):
                view.add_capture(capture, now)
                self._inbox.finish(capture, now)
            self._changed.notify_all()

"""The daemon's connection to the broker, on a thread of its own.

paho's queues are unbounded and outlive a connection, so they are kept empty: it is handed a message only
when it has written the last, and each connection gets a new client. Only this thread touches it.
"""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from deglare.config.mqtt import MqttConfig
from deglare.delivery.pacing import Pacer
from deglare.delivery.send_queue import Outgoing, ReportFault, SendQueue
from deglare.delivery.sender import CaptureSender
from deglare.errors import BrokerError, DeglareError
from deglare.mqtt import aws_iot, topics
from deglare.mqtt.connection import Connection, connect, kiosk_client_id, make_client
from deglare.mqtt.messages import Problem

log = logging.getLogger(__name__)

COMMAND_TOPICS = (topics.COMMAND, topics.DELIVERY_COMMAND)
WINDOW = 5
"""Messages that may await the broker's acknowledgement; under any broker's own limit."""
RETRY_S = (0.25, 5.0)
FLUSH_S = 3.0
IDLE_WAIT_S = 0.5
_TCP_NOTSENT_LOWAT = 25
"""Linux's number for it. A Python that was built with old headers lacks the name."""


class Publisher:
    def __init__(
        self,
        config: MqttConfig,
        device_id: str,
        queue: SendQueue,
        report_fault: ReportFault,
        sender: CaptureSender,
        on_command: Callable[[MQTTMessage], None],
    ) -> None:
        make_client(config)  # so that an unreadable password or certificate stops the start
        self._config, self._device_id = config, device_id
        self._queue, self._sender, self._on_command = queue, sender, on_command
        self._report_fault = report_fault
        self._stop = threading.Event()
        self._awaited: dict[int, tuple[Outgoing, float]] = {}
        self._acks: list[tuple[int, ReasonCode]] = []
        self._commands: deque[MQTTMessage] = deque()
        self._round: deque[Outgoing] = deque()
        self._lost_at: float | None = None
        self._pacer = Pacer(config.is_aws_iot)

    def run(self) -> None:
        """Stay connected until `stop`."""
        pause_s, will = RETRY_S[0], (self._topic(topics.AVAILABILITY), topics.OFFLINE)
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                self._serve(connect(self._config, kiosk_client_id(self._config, self._device_id), will))
            except DeglareError as error:
                self._report_fault("broker", Problem(code="no_broker", message=str(error)))
            lasted = time.monotonic() - began > RETRY_S[1]
            pause_s = RETRY_S[0] if lasted else min(2 * pause_s, RETRY_S[1])
            self._stop.wait(pause_s)

    def stop(self) -> None:
        """Have `run` send what is waiting, if that is quick, and return."""
        self._stop.set()
        self._queue.wake()

    def _serve(self, connection: Connection) -> None:
        client = connection.client
        try:
            self._begin(connection)
            while not self._stop.is_set():
                self._turn(connection, IDLE_WAIT_S)
            deadline = time.monotonic() + FLUSH_S
            self._drain(connection, deadline)
            self._round.append(Outgoing(topics.AVAILABILITY, topics.OFFLINE, qos=1, retain=True))
            if self._drain(connection, deadline):  # otherwise the will says it
                client.disconnect()
        finally:
            self._end(connection)

    def _end(self, connection: Connection) -> None:
        self._queue.max_packet_bytes, self._lost_at = None, time.monotonic()
        if sock := connection.client.socket():
            sock.close()
        self._handle_acks()
        self._commands.clear()
        while self._round:  # newest first, as each goes back to the front
            self._round.pop().done("lost")
        while self._awaited:
            self._awaited.popitem()[1][0].done("lost")

    def _begin(self, connection: Connection) -> None:
        client = connection.client
        # Both are only noted here. paho can report a message before `publish` has returned its id, and it
        # would pass on an error in a command as if the broker had caused it.
        client.on_publish = lambda _client, _data, mid, reason, _: self._acks.append((mid, reason))
        client.on_message = lambda _client, _data, message: self._commands.append(message)
        if wrapped := client.socket():
            with socket.socket(fileno=socket.dup(wrapped.fileno())) as sock:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Otherwise the kernel would queue megabytes of old frames ahead of a capture.
                sock.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 64 * 1024)
        for name in COMMAND_TOPICS:
            if client.protocol == MQTTv5:
                client.subscribe(self._topic(name), options=SubscribeOptions(qos=1, retainAsPublished=True))
            else:
                client.subscribe(self._topic(name), qos=1)
        self._round.append(Outgoing(topics.AVAILABILITY, topics.ONLINE, qos=1, retain=True))
        self._queue.forget_frames()
        self._sender.reconnected(self._lost_at and time.monotonic() - self._lost_at)
        self._queue.max_packet_bytes = connection.max_packet_bytes
        log.info("Connected to %s; publishing under %s", self._config.broker, self._topic(""))
        self._report_fault("broker", None)

    def _turn(self, connection: Connection, wait_s: float) -> bool:
        """Send the most urgent message, or wait for one. False if all has been sent and acknowledged."""
        client = connection.client
        self._queue.clear_wakeup()
        if not client.want_write() and len(self._awaited) < WINDOW:
            self._round = self._round or self._next_round(connection)
            if self._round:
                wait_s = min(wait_s, self._pacer.wait_s(self._round[0]))
                if not wait_s:
                    self._publish(client, self._pacer.send(self._round.popleft()))
            elif (rest_s := self._sender.rests_until - time.monotonic()) > 0:
                wait_s = min(wait_s, rest_s)
        sock = client.socket()
        if sock and wait_s and not getattr(sock, "pending", int)():  # TLS can hold bytes that select misses
            readers = [sock.fileno(), self._queue.fileno()]
            select.select(readers, [sock] if client.want_write() else [], [], wait_s)
        try:
            failed = not sock or client.loop(0) or not client.socket()
        except (ValueError, KeyError) as error:  # paho's way with a packet that it cannot parse
            raise BrokerError(f"the broker at {self._config.broker} sent an invalid packet") from error
        busy = bool(not wait_s or self._round or self._awaited or self._commands or self._sender.is_fitting)
        self._handle_acks()
        while self._commands:
            message = self._commands.popleft()
            if message.topic in map(self._topic, COMMAND_TOPICS):  # amqtt hands out what others asked for
                self._on_command(message)
        oldest = min((since for _, since in self._awaited.values()), default=time.monotonic())
        if failed or time.monotonic() - oldest > 6 * self._config.keepalive_s:
            raise BrokerError(
                f"lost the broker at {self._config.broker}; if this keeps happening, look for a second kiosk "
                f"named {self._device_id}, or set mqtt.max_packet_bytes to the broker's packet limit"
            )
        return busy

    def _next_round(self, connection: Connection) -> deque[Outgoing]:
        """One message of each kind, so that a flood of one kind cannot starve the others."""
        if event := self._queue.next_event():
            return deque([event])
        capture = self._sender.next_message(connection.max_packet_bytes)
        frames = () if self._sender.sends_new_capture else self._queue.next_frames()
        return deque(filter(None, [capture, self._queue.next_status(), self._queue.next_reply(), *frames]))

    def _drain(self, connection: Connection, deadline: float) -> bool:
        while self._turn(connection, 0.02):
            if time.monotonic() > deadline:
                return False
        return True

    def _publish(self, client: Client, message: Outgoing) -> None:
        properties = None
        if message.expiry_s and client.protocol == MQTTv5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = min(message.expiry_s, aws_iot.LONGEST_EXPIRY_S)
        topic = self._topic(message.name)
        mid = client.publish(topic, message.payload, message.qos, message.retain, properties).mid
        self._awaited[mid] = message, time.monotonic()

    def _handle_acks(self) -> None:
        for mid, reason in self._acks:
            message, _ = self._awaited.pop(mid)
            if message.qos:
                text = f"the broker refuses {self._topic(message.name)} ({reason}); check its access list"
                source = "capture/to" if message.name.startswith("capture/to/") else message.name
                self._report_fault(
                    source, Problem(code="denied", message=text) if reason.is_failure else None
                )
            if reason.is_failure:
                message.done("denied")
            else:
                message.done("unheard" if reason == "No matching subscribers" else "taken")
        self._acks.clear()

    def _topic(self, name: str) -> str:
        return topics.topic(self._device_id, name)

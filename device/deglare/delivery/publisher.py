"""The daemon's connection to the broker, on a thread of its own.

paho's queues are unbounded and outlive a connection, so they are kept empty: it is handed a message only
when it has written the last, and each connection gets a new client. Only this thread touches it.
"""

import logging
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from deglare.config.mqtt import MqttConfig
from deglare.delivery.send_queue import Outgoing, ReportFault, SendQueue
from deglare.delivery.sender import CaptureSender
from deglare.errors import BrokerError, DeglareError
from deglare.mqtt import topics
from deglare.mqtt.connection import Connection, connect, make_client
from deglare.mqtt.messages import Problem

log = logging.getLogger(__name__)

COMMAND_TOPICS = (topics.COMMAND, topics.DELIVERY_COMMAND)
WINDOW = 5
"""Messages that may await the broker's acknowledgement; under any broker's own limit."""
RETRY_S = (0.25, 5.0)
FLUSH_S = 3.0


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

    def run(self) -> None:
        """Stay connected until `stop`."""
        pause_s = RETRY_S[0]
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                self._serve(connect(self._config, f"deglare-{self._device_id}", self._prepare))
            except DeglareError as error:
                self._report_fault("broker", Problem(code="no_broker", message=str(error)))
            lasted = time.monotonic() - began > RETRY_S[1]
            pause_s = RETRY_S[0] if lasted else min(2 * pause_s, RETRY_S[1])
            self._stop.wait(pause_s)

    def stop(self) -> None:
        """Have `run` send what is waiting, if that is quick, and return."""
        self._stop.set()
        self._queue.wake()

    def _prepare(self, client: Client) -> None:
        client.will_set(self._topic(topics.AVAILABILITY), topics.OFFLINE, qos=1, retain=True)
        for name in COMMAND_TOPICS:
            client.message_callback_add(
                self._topic(name), lambda _client, _data, message: self._on_command(message)
            )
        # Only noted here, since paho can call this before `publish` has returned the message's id.
        client.on_publish = lambda _client, _data, mid, reason, _: self._acks.append((mid, reason))

    def _serve(self, connection: Connection) -> None:
        client = connection.client
        try:
            self._begin(connection)
            while not self._stop.is_set():
                self._turn(connection)
            deadline = time.monotonic() + FLUSH_S
            self._drain(connection, deadline)
            self._publish(client, Outgoing(topics.AVAILABILITY, topics.OFFLINE, qos=1, retain=True))
            if self._drain(connection, deadline):  # otherwise the will says it
                client.disconnect()
        finally:
            self._queue.max_packet_bytes = None
            if sock := client.socket():
                sock.close()
            self._handle_acks()
            while self._awaited:
                self._awaited.popitem()[1][0].done("lost")  # newest first, as each goes back to the front

    def _begin(self, connection: Connection) -> None:
        client, sock = connection.client, connection.client.socket()
        if isinstance(sock, socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Otherwise the kernel would queue megabytes of old frames ahead of a capture.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 64 * 1024)
        for name in COMMAND_TOPICS:
            if client.protocol == MQTTv5:
                client.subscribe(self._topic(name), options=SubscribeOptions(qos=1, retainAsPublished=True))
            else:
                client.subscribe(self._topic(name), qos=1)
        self._publish(client, Outgoing(topics.AVAILABILITY, topics.ONLINE, qos=1, retain=True))
        self._queue.forget_frames()
        self._sender.reconnected()
        self._queue.max_packet_bytes = connection.max_packet_bytes
        log.info("Connected to %s; publishing under %s", self._config.broker, self._topic(""))
        self._report_fault("broker", None)

    def _turn(self, connection: Connection, wait_s: float = 0.5) -> bool:
        """Send the most urgent message, or wait for one. False if all has been sent and acknowledged."""
        client = connection.client
        self._queue.clear_wakeup()
        ready = not client.want_write() and len(self._awaited) < WINDOW
        messages = self._next(connection) if ready else ()
        for message in messages:
            self._publish(client, message)
        sock = client.socket()
        if sock and not messages and not (isinstance(sock, ssl.SSLSocket) and sock.pending()):
            select.select(
                [sock.fileno(), self._queue.fileno()], [sock] if client.want_write() else [], [], wait_s
            )
        try:
            failed = not sock or client.loop(0) or not client.socket()
        except (ValueError, KeyError) as error:  # paho's way with a packet that it cannot parse
            raise BrokerError(f"the broker at {self._config.broker} sent an invalid packet") from error
        busy = bool(messages or self._awaited)
        self._handle_acks()
        oldest = min((since for _, since in self._awaited.values()), default=time.monotonic())
        if failed or time.monotonic() - oldest > 6 * self._config.keepalive_s:
            raise BrokerError(
                f"lost the broker at {self._config.broker}; if this keeps happening, look for a second kiosk "
                f"named {self._device_id}, or a packet limit below mqtt.max_packet_bytes"
            )
        return busy

    def _next(self, connection: Connection) -> tuple[Outgoing, ...]:
        if message := self._queue.next_event() or self._sender.next_message(connection):
            return (message,)
        # A status waits for a capture too: it would make subscribers ask for what is on its way.
        live = () if self._sender.busy else self._queue.next_live()
        # Replies take turns with frames, so that a flood of commands cannot stop the stream.
        reply = self._queue.next_reply()
        return (reply, *live) if reply else live

    def _drain(self, connection: Connection, deadline: float) -> bool:
        while self._turn(connection, 0.02):
            if time.monotonic() > deadline:
                return False
        return True

    def _publish(self, client: Client, message: Outgoing) -> None:
        properties = None
        if message.expiry_s and client.protocol == MQTTv5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = message.expiry_s
        topic = self._topic(message.name)
        mid = client.publish(topic, message.payload, message.qos, message.retain, properties).mid
        self._awaited[mid] = message, time.monotonic()

    def _handle_acks(self) -> None:
        for mid, reason in self._acks:
            message, _ = self._awaited.pop(mid)
            if message.qos:
                text = f"the broker refuses {self._topic(message.name)} ({reason}); check its access list"
                self._report_fault(
                    message.name, Problem(code="denied", message=text) if reason.is_failure else None
                )
            if reason.is_failure:
                message.done("denied")
            else:
                message.done("unheard" if reason == "No matching subscribers" else "taken")
        self._acks.clear()

    def _topic(self, name: str) -> str:
        return topics.topic(self._device_id, name)

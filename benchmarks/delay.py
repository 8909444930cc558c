"""A network with a true round trip, handshakes included, inside a private network namespace.

A TUN device has the address NEAR. Each packet sent to FAR is written back half a round trip
later with its addresses swapped, which leaves its checksums valid. So a server that listens on
NEAR is reached at FAR.
"""

import collections
import contextlib
import fcntl
import multiprocessing
import os
import select
import struct
import subprocess
import time
from pathlib import Path

NEAR, FAR = "10.77.0.1", "10.77.0.2"
_TICK = 0.0002
_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


@contextlib.contextmanager
def delayed_network(round_trip, merging_ports=()):
    """Commands that are queued to one of `merging_ports` arrive run together as one line."""
    device = _tun_device(f"address add {NEAR}/24 dev delay0")
    ports = {port.to_bytes(2) for port in merging_ports}
    relay = multiprocessing.get_context("fork").Process(
        target=_relay, args=(device, round_trip / 2, ports), daemon=True
    )
    relay.start()
    os.close(device)
    try:
        yield
    finally:
        relay.kill()
        relay.join()


@contextlib.contextmanager
def silent_network(network):
    """Packets to this part of the loopback range go to a device that nothing reads."""
    device = _tun_device(f"route add {network} dev delay0 table local src 127.0.0.1")
    Path("/proc/sys/net/ipv4/conf/delay0/route_localnet").write_text("1")
    try:
        yield
    finally:
        os.close(device)


def _tun_device(ip_command):
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH", b"delay0", _TUN_WITHOUT_HEADER))
    for command in ("link set delay0 txqueuelen 10000 up", ip_command):
        subprocess.run(["ip", *command.split()], check=True)
    return device


def _relay(device, delay, merging_ports):
    with contextlib.suppress(PermissionError):
        os.nice(-10)  # a real network does not wait for a processor
    queue = collections.deque()
    read, write, clock = os.read, os.write, time.monotonic
    while True:
        if queue:
            # Waking for each packet would preempt its sender, as no real network does.
            time.sleep(min(max(queue[0][0] - clock(), 0), _TICK))
            due = clock() + delay - _TICK / 2
        else:
            select.select([device], [], [])
            due = clock() + delay
        with contextlib.suppress(BlockingIOError):
            while True:
                packet = read(device, 2048)
                if packet[22:24] in merging_ports and packet.count(b"\r\n", 52) > 1:
                    packet = _merged(packet)
                queue.append((due, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))
        now = clock()
        while queue and queue[0][0] <= now:
            write(device, queue.popleft()[1])


def _merged(packet):
    start = 20 + (packet[32] >> 4) * 4
    payload = packet[start:-2].replace(b"\r\n", b"  ") + packet[-2:]
    segment = packet[20:36] + b"\0\0" + packet[38:start] + payload
    summed = packet[12:20] + struct.pack("!HH", 6, len(segment)) + segment + bytes(len(segment) % 2)
    checksum = 0xFFFF - int.from_bytes(summed) % 0xFFFF  # RFC 1071
    return packet[:36] + checksum.to_bytes(2) + segment[18:]

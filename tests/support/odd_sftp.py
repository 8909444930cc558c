"""An SFTP subsystem with a fault: a relay before OpenSSH's, for what only other servers do.

Its arguments are the real program and a file that names the fault. Packets are as in
draft-ietf-secsh-filexfer-02.
"""

import os
import select
import struct
import subprocess
import sys

OPEN, CLOSE, READ, OPENDIR = 3, 4, 5, 11
STATUS, HANDLE, NAME, ATTRS = 101, 102, 104, 105
END, DENIED = 1, 3


def receive(descriptor):
    def exactly(count):
        data = b""
        while len(data) < count:
            data += os.read(descriptor, count - len(data)) or sys.exit()
        return data

    return exactly(int.from_bytes(exactly(4)))


def send(file, packet):
    file.write(len(packet).to_bytes(4) + packet)
    file.flush()


def hang():
    while os.read(0, 65_536):
        pass
    sys.exit()


def main(program, fault):
    server = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    handles = sent = 0
    while True:
        request = receive(0)
        kind = request[0]
        is_queued = select.select([0], [], [], 0)[0]
        if (fault == "no queue" and is_queued) or b"hangs" in request:
            hang()
        if fault == "one handle" and kind in (OPEN, OPENDIR) and handles:
            send(sys.stdout.buffer, struct.pack("!B4sI8x", STATUS, request[1:5], DENIED))
            continue
        if fault == "short reads" and kind == READ:
            request = request[:-4] + min(int.from_bytes(request[-4:]), 100_000).to_bytes(4)
        send(server.stdin, request)
        answer = receive(server.stdout.fileno())
        handles += (answer[0] == HANDLE) - (kind == CLOSE)
        sent += len(answer)
        if fault == "drops" and sent > 1_000_000:
            sys.exit()
        if fault == "early end" and kind == READ and sent > 1_000_000:
            answer = struct.pack("!B4sI8x", STATUS, request[1:5], END)
        if fault == "no sizes" and answer[0] == ATTRS:
            answer = answer[:9] + bytes(8) + answer[17:]
        if answer[0] == NAME:
            answer = answer.replace(b"with|slash", b"../../evil")
        send(sys.stdout.buffer, answer)


if __name__ == "__main__":
    with open(sys.argv[2]) as file:
        main(sys.argv[1], file.read())

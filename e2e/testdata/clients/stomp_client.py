"""Sends or receives with stomp.py. Bodies are written in hex.

stomp_client.py HOST PORT VERSION send DESTINATION LEVEL BODY...
stomp_client.py HOST PORT VERSION receive DESTINATION ACK

LEVEL is direct, guaranteed or persistent. A receiver prints a line for each message until it is killed.
"""

import queue
import sys

import stomp

host, port, version, role, destination, mode, *bodies = sys.argv[1:]
events = queue.Queue()


class Listener(stomp.ConnectionListener):
    def on_message(self, frame):
        events.put(frame)

    on_receipt = on_error = on_message


def take(command):
    frame = events.get(timeout=120)
    if frame.cmd != command:
        sys.exit(f"got {frame.cmd} {frame.headers}, want {command}")
    return frame


kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
connection = kind([(host, int(port))], auto_decode=False)
connection.set_listener("", Listener())
connection.connect(wait=True)

if role == "send":
    headers = {"direct": {}, "guaranteed": {"receipt": "r"}, "persistent": {"receipt": "r", "persistent": "true"}}[mode]
    for body in bodies:
        connection.send(destination, bytes.fromhex(body), headers=dict(headers))
        if headers:
            take("RECEIPT")
    connection.disconnect(receipt="bye")
    take("RECEIPT")
    sys.exit()

# With a window of one, the next message shows that the gateway understood the ACK.
connection.subscribe(destination, id="s", ack=mode, headers={"prefetch-count": "1"})
while True:
    frame = take("MESSAGE")
    headers = frame.headers
    print("message", headers["destination"].removeprefix("/topic/"), headers["persistent"], frame.body.hex(), flush=True)
    if mode != "auto":
        naming = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}[version]
        connection.ack(*(headers[name] for name in naming))

"""Connects with stomp.py over TLS, and sends each message on one topic on to another.

stomp_tls.py SETTINGS

Its settings and its output are those of js/client.js.
"""

import json
import queue
import sys
from urllib.parse import urlsplit

import stomp

settings = json.loads(sys.argv[1])
events = queue.Queue()


class Listener(stomp.ConnectionListener):
    def on_message(self, frame):
        events.put(frame)

    on_connected = on_receipt = on_error = on_message

    def on_disconnected(self):
        events.put(None)

    def on_heartbeat(self):
        print("heartbeat", flush=True)


url = urlsplit(settings["url"])
hosts = [(url.hostname, url.port)]
connection = stomp.Connection12(hosts, auto_decode=False, heartbeats=(2000, 2000), heart_beat_receive_scale=10, reconnect_attempts_max=1)
connection.set_ssl(hosts, ca_certs=settings["ca"], cert_file=settings.get("cert"), key_file=settings.get("key"))
connection.set_listener("", Listener())
connection.connect(settings.get("user"), settings.get("password"))

while (frame := events.get()) and frame.cmd != "ERROR":
    if frame.cmd == "CONNECTED":
        connection.subscribe("/topic/" + settings["from"], id="s", ack="client-individual", receipt="s")
    elif frame.cmd == "RECEIPT":
        print("subscribed", flush=True)
    else:
        connection.send("/topic/" + settings["to"], frame.body, persistent="true")
        connection.ack(frame.headers["ack"])
sys.exit("failed: " + (frame.headers["message"] if frame else "closed"))

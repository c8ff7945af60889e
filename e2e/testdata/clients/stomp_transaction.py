"""Moves one message between queues with stomp.py, first in a transaction that it aborts.

stomp_transaction.py HOST PORT FROM TO
"""

import queue
import sys

import stomp

host, port, source, target = sys.argv[1:]
messages, receipts = queue.Queue(), queue.Queue()


class Listener(stomp.ConnectionListener):
    def on_message(self, frame):
        messages.put(frame)

    def on_receipt(self, frame):
        receipts.put(frame)

    def on_error(self, frame):
        print("ERROR", frame.headers, flush=True)


connection = stomp.Connection12([(host, int(port))])
connection.set_listener("", Listener())
connection.connect(wait=True)
connection.subscribe(source, id="s", ack="client-individual", headers={"prefetch-count": "1"})

for name, end in ("aborted", connection.abort), ("committed", connection.commit):
    frame = messages.get(timeout=120)
    transaction = connection.begin()
    connection.send(target, f"{name} {frame.body}", transaction=transaction)
    connection.ack(frame.headers["ack"], transaction=transaction)
    end(transaction, receipt=name)
    receipts.get(timeout=120)

connection.disconnect(receipt="bye")
receipts.get(timeout=120)

# A slow or absent subscriber never holds up a publisher: it loses its own oldest messages, and the
# loss is counted. This suits telemetry, where the next reading replaces the last.
# See docs/delivery.md, and most-stringent.yaml for the opposite choice.
topics:
  - topic: "#"                          # the root, which queues inherit from too
    pmsgdlv: allavail                   # deliver to those who can take it, and report success
    npmsgdlv: allavail
    usedlq: false
    max_messages: 5000                  # per subscription: a short backlog is a fresh one
    max_messages_behavior: discard_old  # a full subscriber makes room for the new message
    no_subscribers: accept
    redelivery_limit: 2                 # then the message is dropped, logged and counted
    expiration_policy: discard

dead_letter:
  enabled: false

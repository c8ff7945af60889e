# Every subscriber gets every message, in order, or the publisher is refused and nobody gets it.
# The price: one full subscriber stops its topics, and a message that a consumer keeps rejecting
# stops that consumer. See docs/delivery.md, and best-effort.yaml for the opposite choice.
topics:
  - topic: "#"                          # the root, which queues inherit from too
    pmsgdlv: all                        # any full subscriber refuses a persistent publish
    npmsgdlv: all                       # and a non-persistent one
    usedlq: false                       # a copy in the dead-letter queue does not count as delivered
    max_messages_behavior: reject_new   # discard_old would drop messages even under "all"
    no_subscribers: refuse              # a publish that would reach nobody is an error
    strict_order: true                  # a refusal closes the connection, so nothing overtakes it
    redelivery_limit: unlimited         # a message is never given up on
    expiration_policy: log              # one that outlives its sender's time to live leaves a trace
    queue_qos0: true                    # offline MQTT sessions keep QoS 0 messages too
    persist_retained: always            # every retained value survives a restart

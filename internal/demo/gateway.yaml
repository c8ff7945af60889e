# The gateway of "pontoon demo". A change here takes effect when it is saved.
listeners:
  - {name: devices, protocol: mqtt, address: "MQTT_ADDRESS"}
  - {name: applications, protocol: stomp, address: "STOMP_ADDRESS"}
admin: {address: "ADMIN_ADDRESS"}

topics:
  - {topic: "#", max_messages: 10000}
  # No reading may be lost, so a full subscriber stops the sensors.
  - {topic: plant/+/vibration, max_messages: 100, usedlq: false}
queues:
  - {name: orders, topics: [shop/+/orders], redelivery_limit: 2, redelivery_delay: 500ms}
dead_letter: {max_messages: 1000, max_age: 1h}

limits: {max_memory: 256MiB, drain_timeout: 2s}
store: {max_size: 64MiB, cache: 8MiB}
log: {level: error}

# Devices on a trusted plant network publish over MQTT. Applications on this machine that were
# written for ActiveMQ consume over STOMP.
listeners:
  - name: devices
    protocol: mqtt
    address: 0.0.0.0:1883
    anonymous: true
    max_message_size: 256KiB
    max_keepalive: 5m
  - name: apps
    protocol: stomp
    address: 127.0.0.1:61613
    dialect: activemq
    transport: guaranteed

store:
  dir: /var/lib/pontoon
  max_size: 20GiB

limits:
  max_session_expiry: 7d

templates:
  - name: critical
    max_messages: 1000000
    queue_qos0: true

topics:
  - topic: plant
    max_messages: 5000
    body_type: text
  - topic: plant/+/alarms
    template: critical
    redelivery_delay: 500ms
  - topic: plant/+/camera
    body_type: bytes
    max_bytes: 256MiB

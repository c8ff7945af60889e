# Devices publish readings over MQTT, and a pool of workers shares them over STOMP. Each device's
# readings are processed one at a time and in order, by whichever worker is free.
#
# A device publishes to devices/ID/readings at QoS 1. A worker subscribes to /queue/readings with
# ack:client-individual and a small prefetch-count, and sends ACK once it has processed a reading.
# One that fails between the two makes that reading come again, with redelivered:true.
listeners:
  - {name: devices, protocol: mqtt, address: "127.0.0.1:1883"}
  - {name: workers, protocol: stomp, address: "127.0.0.1:61613"}

topics:
  # A full queue refuses the device's publish. A dead letter would leave a gap in its readings.
  - {topic: devices, usedlq: false}

queues:
  - name: readings
    topics: [devices/+/readings]
    default_unit_of_order: topic
    # A reading that keeps failing holds up its own device, and no other. With a limit it would
    # become a dead letter, and the device would go on without it.
    redelivery_limit: unlimited
    redelivery_delay: 50ms
    max_messages: 1000000

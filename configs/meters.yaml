# 20,000 meters, each with a certificate and confined to its own topics, and a head-end application
# that reads them all and sends commands. docs/meters.md makes the files under pki/.
listeners:
  - name: meters
    protocol: mqtt
    address: 0.0.0.0:8883
    tls: {cert: pki/gateway.crt, key: pki/gateway.key, client_ca: pki/ca.crt, crl: pki/ca.crl, groups: [meters]}
    max_connections: 25000
    max_message_size: 64KiB
  - name: head-end
    protocol: stomp
    address: 0.0.0.0:61614
    tls: {cert: pki/gateway.crt, key: pki/gateway.key, client_ca: pki/ca.crt, crl: pki/ca.crl}

queues:
  # Readings wait here while the head-end is away.
  - {name: readings, topics: [meters/+/readings], max_messages: 2000000}

policies:
  connection:
    - name: meters
      match: {group: meters, common_name: "meter-*", client_id: "${CommonName}"}
      max_message_rate: 10
    - name: head-end
      match: {listener: head-end, user: head-end}
  messaging:
    - name: own-readings
      match: {group: meters}
      topic: "meters/${CommonName}/readings"
      allow: [publish]
    - name: own-commands
      match: {group: meters}
      topic: "meters/${CommonName}/commands"
      allow: [subscribe]
      max_messages: 100
    - name: all-readings
      match: {user: head-end}
      queue: readings
      allow: [receive, browse]
    - name: all-commands
      match: {user: head-end}
      topic: meters/+/commands
      allow: [publish]
      max_ttl: 1d

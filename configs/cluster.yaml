# One node of a cluster. Every node has this same file; docs/cluster.md explains the rest.
#   pontoon serve --config configs/cluster.yaml
# A node is named after its host. Give nodes that share a host their own ports, and their own names:
#   PONTOON_CLUSTER__NODE=b pontoon serve --config configs/cluster.yaml --bind 127.0.0.2

store:
  nats:                         # each server needs jetstream {sync_interval: always}
    urls: [nats://127.0.0.1:4222, nats://127.0.0.1:4223, nats://127.0.0.1:4224]
    replicas: 3                 # 1 for a single server
    # credentials: pontoon.creds
    # tls: {ca: nats-ca.pem}

cluster:
  name: plant
  members: 6                    # fixed once there is data; at least the most nodes that will share the work
  lease: 5s                     # how long a dead node's members wait for another

topics:
  - topic: telemetry            # each member takes a part, and a shared group draws from all
    forwarding: partitioned
    load_balancing: publisher

# Three gateways on three NATS servers. On one host it survives the loss of a process, and not of the host.
# README.md says how to set the variables.
name: pontoon-cluster

x-nats: &nats
  image: nats:2.15.3-alpine
  command: [--config, /etc/nats/nats.conf]
  user: "65532:65532"
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  configs: [{source: nats, target: /etc/nats/nats.conf}]
  depends_on: {volumes: {condition: service_completed_successfully}}
  networks: [nats]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-server-only=true"]
    interval: 5s
    start_period: 5m

# NATS reads a variable as a piece of its configuration, so these carry their own quotes.
x-nats-environment: &nats-environment
  QUOTED_PASSWORD: '"${NATS_PASSWORD:?set it to random letters and digits}"'
  ROUTES: >-
    ["nats://route:${NATS_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_PASSWORD}@nats-3:6222"]

x-pontoon: &pontoon
  image: pontoon
  pull_policy: never # build it first
  restart: unless-stopped
  stop_grace_period: 30s # above limits.drain_timeout
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  configs: [{source: pontoon, target: /etc/pontoon/pontoon.yaml}]
  tmpfs: [/data] # nothing is written there, and so the image's VOLUME makes no volume
  depends_on:
    nats-1: {condition: service_started}
    nats-2: {condition: service_started}
    nats-3: {condition: service_started}
  networks: [default, nats]
  healthcheck:
    test: [CMD, pontoon, health, --ready]
    interval: 5s
    timeout: 6s
    start_period: 5m

x-pontoon-environment: &pontoon-environment
  APP_PASSWORD_HASH: ${APP_PASSWORD_HASH:?set it to what pontoon passwd prints}
  PONTOON_ADMIN__TOKEN: ${ADMIN_TOKEN:?set it to a random text}
  PONTOON_STORE__NATS__PASSWORD: ${NATS_PASSWORD}

services:
  # A new volume belongs to root. This gives the three to the servers' user, and exits.
  volumes:
    image: nats:2.15.3-alpine
    entrypoint: [chown, "65532:65532", /1, /2, /3]
    cap_drop: [ALL]
    cap_add: [CHOWN]
    network_mode: none
    volumes: ["nats-1:/1", "nats-2:/2", "nats-3:/3"]
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-1}
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-2}
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, SERVER_NAME: nats-3}
    volumes: ["nats-3:/data"]
  pontoon-1:
    <<: *pontoon
    environment: {<<: *pontoon-environment, PONTOON_CLUSTER__NODE: pontoon-1}
    ports: ["127.0.0.1:1883:1883", "127.0.0.1:61613:61613", "127.0.0.1:8161:8161"]
  pontoon-2:
    <<: *pontoon
    environment: {<<: *pontoon-environment, PONTOON_CLUSTER__NODE: pontoon-2}
    ports: ["127.0.0.1:1884:1883", "127.0.0.1:61614:61613", "127.0.0.1:8162:8161"]
  pontoon-3:
    <<: *pontoon
    environment: {<<: *pontoon-environment, PONTOON_CLUSTER__NODE: pontoon-3}
    ports: ["127.0.0.1:1885:1883", "127.0.0.1:61615:61613", "127.0.0.1:8163:8161"]

configs:
  nats:
    content: |
      server_name: $$SERVER_NAME
      port: 4222
      http: "127.0.0.1:8222"
      authorization {user: pontoon, password: $$QUOTED_PASSWORD}
      jetstream {
        store_dir: /data
        max_file_store: 16GB
        # Without this, NATS acknowledges before it has written to the disk.
        sync_interval: always
      }
      cluster {
        name: pontoon
        port: 6222
        no_advertise: true
        authorization {user: route, password: $$QUOTED_PASSWORD}
        routes: $$ROUTES
      }
  pontoon:
    content: |
      store:
        nats:
          urls: [nats://nats-1:4222, nats://nats-2:4222, nats://nats-3:4222]
          user: pontoon
          replicas: 3
      cluster: {members: 6}
      auth:
        users:
          - {name: app, password_hash: "$${env:APP_PASSWORD_HASH}"}
      limits: {drain_timeout: 20s}

networks:
  nats: {internal: true}

volumes:
  nats-1:
  nats-2:
  nats-3:

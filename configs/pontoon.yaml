# yaml-language-server: $schema=pontoon.schema.json
# Every key, with its default. An empty file means the same as this one, except that
# "pontoon serve --bind" moves only the addresses that are not written.
# Reference: docs/configuration.md. Check a file with: pontoon check FILE

listeners:                      # writing this key replaces both default listeners
  - name: mqtt
    protocol: mqtt
    address: 127.0.0.1:1883
    # anonymous: loopback       # overrides auth.anonymous
    # tls:
    #   cert: server.pem
    #   key: server.key
    #   client_ca: devices.pem  # makes each client show a certificate, which is its login
    #   crl: devices.crl
    #   user_from: common_name  # common_name | san
    #   groups: [devices]       # of the clients that log in with a certificate
    websocket: false
    # allowed_origins: [https://app.example.com]   # web pages on other hosts
    proxy_protocol: false
    max_message_size: 16MiB
    max_connections: 100000
    max_direct_bytes: 8MiB
    receive_maximum: 1024
    max_keepalive: 0s           # no cap
    topic_alias_maximum: 64
    on_permanent_refusal: close # close | dead_letter
  - name: stomp
    protocol: stomp
    address: 127.0.0.1:61613
    max_message_size: 16MiB
    max_connections: 100000
    max_direct_bytes: 8MiB
    transport: auto             # auto | direct | guaranteed
    dialect: standard           # standard | activemq | rabbitmq | stompjms
    server_name: ""             # empty: Pontoon and its version
    heartbeat_grace: 1s

admin:
  address: 127.0.0.1:8161
  token: ""                     # none; write a secret as "${env:NAME}" or "${file:PATH}"
  read_token: ""                # the same, for requests that change nothing
  # tls: {cert: server.pem, key: server.key}   # also client_ca and crl

auth:
  anonymous: loopback           # true | false | loopback
  clock_skew: 30s               # by which a token may be early or late
  timeout: 5s                   # for one login
  # There is no login source by default. These are examples.
  # users:
  #   - name: erp
  #     password_hash: HASH     # from "pontoon passwd"
  #     groups: [apps]
  # users_file: users.txt       # in Mosquitto's or htpasswd's format
  # ldap:
  #   url: ldaps://ldap.example.com
  #   start_tls: false
  #   ca: company.pem           # in place of the system's
  #   bind_dn: cn=pontoon,dc=example,dc=com
  #   bind_password: "${env:LDAP_PASSWORD}"
  #   user_base: ou=people,dc=example,dc=com
  #   user_filter: (uid={user})
  #   group_base: ou=groups,dc=example,dc=com
  #   group_filter: (member={dn})
  #   group_attribute: cn
  # oauth:
  #   issuer: https://id.example.com
  #   jwks_file: keys.json      # in place of the issuer's keys
  #   introspection_url: https://id.example.com/introspect
  #   client_id: pontoon        # the gateway's own, for introspection
  #   client_secret: "${env:OAUTH_SECRET}"
  #   ca: company.pem
  #   audience: pontoon
  #   user_claim: sub
  #   groups_claim: groups
  # ltpa:
  #   keys_file: ltpa.keys
  #   password: "${env:LTPA_PASSWORD}"

limits:
  max_memory: auto              # up to two thirds of the machine's or container's memory
  max_sessions: 1000000
  max_session_expiry: 14d
  drain_timeout: 20s
  connect_timeout: 10s
  max_connect_size: 256KiB
  max_headers: 1000
  max_header_bytes: 256KiB
  max_subscriptions: 10000      # per connection
  max_retained: 5000000
  max_transactions: 100         # open on one connection
  max_transaction_messages: 100000
  max_transaction_bytes: 256MiB
  max_selector_length: 64KiB
  max_selector_depth: 100
  max_queues: 100000            # created on first use

log:
  level: info                   # trace | debug | info | warn | error
  format: auto                  # auto | json | text

store:
  enabled: true
  dir: ./data
  max_size: auto                # 80% of the disk space available to it
  cache: 64MiB
  # nats:                       # servers that hold the store, in place of dir
  #   urls: [nats://127.0.0.1:4222]
  #   replicas: 3
  #   credentials: pontoon.creds   # a creds file or an NKey seed; or one of the next two
  #   user: pontoon
  #   password: "${env:NATS_PASSWORD}"
  #   token: "${env:NATS_TOKEN}"
  #   tls: {ca: nats-ca.pem, cert: node.pem, key: node.key, server_name: nats}

# cluster:                      # needs store.nats
#   name: pontoon
#   node: gateway-1             # by default the host's name
#   members: 1
#   lease: 5s

# There are no templates or topic entries by default. These two change nothing.
templates:
  - name: standard
    max_messages: 100000        # per subscription
    max_bytes: 1GiB
    redelivery_delay: 1s
    body_type: automatic        # automatic | text | bytes
    queue_qos0: false
    persist_retained: persistent  # persistent | always
    pmsgdlv: alldur             # all | alldur | allavail
    npmsgdlv: asparent          # the same; unset, allavail for Direct and alldur for Guaranteed
    usedlq: true
    max_messages_behavior: reject_new  # reject_new | discard_old
    send_timeout: 0s
    redelivery_limit: 6         # or unlimited
    expiration_policy: discard  # discard | log | redirect
    dedup_window: 2m            # 0s: off
    no_subscribers: accept      # accept | refuse | dead_letter
    strict_order: false
    auto_create: true
    idle_expiry: 1h             # of queues; 0s: never
    error_destination: none     # or /queue/NAME, /topic/NAME
    extract: {}                 # such as {temp: body.temp, line: topic.2}
    overrides: {}               # such as {persistent: true, priority: 9, ttl: 1h, delay: 5s}
    paused: []                  # any of production, insertion, consumption
    sort: []                    # such as [{key: JMSPriority, type: int, order: descending}]
    thresholds: {}              # such as {messages_high: 50000, messages_low: 10000, bytes_high: 512MiB, bytes_low: 128MiB}
    max_message_size: unlimited
    max_ttl: 0s                 # no limit
    default_unit_of_order: none # none | destination | topic | publisher
    unit_of_work: pass_through  # pass_through | single_message
    incomplete_work_expiry: 0s  # never
    attach_sender: supports     # supports | never | always
    forwarding: replicated      # replicated | partitioned
    load_balancing: publisher   # publisher | round_robin | random
    quota: none                 # or the name of one of quotas
    batch_wait: 0s
    log_messages: false
    accept_from_links: true
    notes: The defaults         # not inherited

topics:
  - topic: "#"                  # the root; an entry covers its node and all below it
    template: standard          # an entry may also set any attribute itself

dead_letter:
  enabled: true
  queue: DLQ
  max_messages: 1000000
  max_bytes: 4GiB
  max_per_source: 100000        # from any one subscription or queue
  max_age: 0s                   # no limit
  rules: []                     # the first that matches decides. For example:
  # rules:
  #   - match:
  #       reason: full
  #       topic: plant/#        # or /queue/NAME
  #       subscription: ID      # as "pontoon subs" shows it
  #     action: retry           # retry | forward | discard | ignore
  #     attempts: 10
  #     every: 30s
  #   - {match: {reason: expired}, action: forward, to: /queue/late}

queues: []                      # others are created on first use. For example:
# queues:
#   - name: orders              # takes a template and any attribute, like an entry of topics
#     topics: [shop/+/orders]   # also collects from these
#     aliases: [jms/Orders]     # other names; an entry of topics may have them too
#   - name: jobs/#              # a pattern: creates no queue, but sets attributes for those it matches
#     redelivery_limit: 3

quotas: []                      # limits that destinations share. For example:
# quotas:
#   - {name: telemetry, max_messages: 1000000, max_bytes: 10GiB}

subscriptions: []               # durable from the start. For example:
# subscriptions:
#   - client_id: erp            # STOMP
#     name: alarms
#     topic: plant/+/alarms
#     selector: severity > 2
#   - {client_id: historian, topic: plant/#, qos: 1}    # a filter of an MQTT session
#   - {topic: $share/workers/plant/#}                   # a shared group

## A list of policies that is absent allows everything. In one that is present, the first entry that fits decides.
# policies:
#   connection:
#     - name: devices
#       match:                  # each takes one value or a list, with * for any text
#         user: "*"
#         group: devices
#         client_id: "${UserID}"
#         common_name: "Meter *"
#         address: 10.0.0.0/8
#         protocol: mqtt
#         listener: mqtt
#       allow_durable: true
#       allow_persistent: true
#       max_message_rate: unlimited   # in a second, for each client
#       max_byte_rate: unlimited
#   messaging:
#     - name: own-topics
#       match: {group: devices}
#       topic: "devices/${ClientID}/#"
#       allow: [publish, subscribe]
#       max_ttl: 0s             # no limit
#       max_messages: 5000      # and the other attributes of a backlog
#     - {match: {group: apps}, queue: "orders*", allow: [send, receive, browse]}
#     - {match: {group: apps}, subscription: workers, allow: [control, receive]}

links: []                       # to other brokers. For example:
# links:
#   - name: erp
#     url: stomp+ssl://127.0.0.1:61614    # or stomp, mqtt, mqtts; a list fails over
#     dialect: activemq         # standard | activemq | artemis | rabbitmq
#     host: broker              # STOMP's virtual host
#     login: pontoon
#     password: change-me       # or "${env:NAME}", "${file:PATH}"
#     client_id: plant-7
#     tls: {ca: ca.crt, cert: link.crt, key: link.key, server_name: broker}
#     heartbeat: 10s
#     window: 1000
#     max_inbound_size: 16MiB
#     max_messages: 100000      # and the other attributes of its outbox
#     out:
#       - from: plant/+/orders
#         to: "/queue/orders.{1}"
#         selector: body.total > 0
#         envelope: none        # none | json
#         transformation: auto  # auto | none | jms-map-json
#     in:
#       - {from: /topic/commands.>, to: "commands/{1}"}
#   - name: cloud
#     url: mqtt://127.0.0.1:1884
#     version: 5                # 5 | 3.1.1
#     out: [{from: "plant/#"}]

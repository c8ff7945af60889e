# Every key, with its default. An empty file means the same as this one, except that
# "pontoon serve --bind" moves only the addresses that are not written.
# Reference: docs/configuration.md. Check a file with: pontoon check FILE

listeners:                      # writing this key replaces both default listeners
  - name: mqtt
    protocol: mqtt
    address: 127.0.0.1:1883
    # anonymous: loopback       # overrides auth.anonymous
    max_message_size: 16MiB
    max_connections: 100000
    max_direct_bytes: 8MiB
    receive_maximum: 1024
    max_keepalive: 0s           # no cap
    topic_alias_maximum: 64
  - name: stomp
    protocol: stomp
    address: 127.0.0.1:61613
    max_message_size: 16MiB
    max_connections: 100000
    max_direct_bytes: 8MiB
    transport: auto             # auto | direct | guaranteed
    dialect: standard           # standard | activemq | rabbitmq
    server_name: ""             # empty: Pontoon and its version
    heartbeat_grace: 1s

admin:
  address: 127.0.0.1:8161

auth:
  anonymous: loopback           # true | false | loopback

limits:
  max_memory: auto              # half of the machine's or container's memory
  max_sessions: 1000000
  max_session_expiry: 14d
  drain_timeout: 20s
  connect_timeout: 10s
  max_connect_size: 256KiB
  max_headers: 1000
  max_header_bytes: 256KiB
  max_subscriptions: 10000      # per connection
  max_retained: 5000000

log:
  level: info                   # trace | debug | info | warn | error
  format: auto                  # auto | json | text

store:
  enabled: true
  dir: ./data
  max_size: auto                # 80% of the disk space available to it
  cache: 64MiB

# There are no templates or topic entries by default. These two change nothing.
templates:
  - name: standard
    max_messages: 100000        # per subscription
    max_bytes: 1GiB
    redelivery_delay: 1s
    body_type: automatic        # automatic | text | bytes
    queue_qos0: false
    persist_retained: persistent  # persistent | always

topics:
  - topic: "#"                  # the root; an entry covers its node and all below it
    template: standard          # an entry may also set any attribute itself

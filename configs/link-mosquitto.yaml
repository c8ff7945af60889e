# Joins a Mosquitto broker: telemetry goes up under the site's name, and commands come down.
#
# Mosquitto drops, without a word, what a client that is away or slow has no room for. In mosquitto.conf:
#   persistence true
#   max_queued_messages 0        # no limit; the default is 1000
#   max_inflight_messages 1000   # the link's window; with less, or 0, a restart of Mosquitto repeats QoS 2 messages
# Leave persistent_client_expiration unset.
links:
  - name: central
    url: mqtt://127.0.0.1:1884
    version: 5              # or 3.1.1, which carries no properties and cannot report a refusal
    client_id: pontoon-site1
    # login: site1
    # password: "${env:CENTRAL_PASSWORD}"
    max_messages: 1000000   # that wait here while Mosquitto is away
    out:
      - {from: "telemetry/#", to: "sites/site1/telemetry/{1}"}
    in:
      - {from: "sites/site1/commands/#", to: "commands/{1}"}

# Joins a site's gateway to a central Pontoon. Over STOMP each side drops the other's repeats, and a
# full peer cannot change the order of messages.
links:
  - name: central
    url: stomp://127.0.0.1:61623
    client_id: pontoon-site1
    # login: site1
    # password: "${env:CENTRAL_PASSWORD}"
    max_messages: 1000000   # that wait here while the central gateway is away
    out:
      - {from: "telemetry/#", to: "/topic/sites/site1/telemetry/{1}"}
      - {from: /queue/orders, to: /queue/orders}
    in:
      - {from: "/topic/sites/site1/commands/#", to: "commands/{1}"}

# Devices reach JMS applications on ActiveMQ Classic, through its STOMP connector.
topics:
  - {topic: plant, extract: {line: topic.2, quantity: body.quantity}} # properties for JMS selectors

links:
  - name: erp
    url: stomp://127.0.0.1:61613
    dialect: activemq
    login: pontoon
    password: change-me # or "${env:ERP_PASSWORD}"
    out:
      - {from: plant/+/orders, to: "/queue/orders.{1}"}
      - {from: plant/+/readings, to: /queue/readings, transformation: jms-map-json}
      - {from: legacy/+/orders, to: "/queue/orders.{1}", envelope: json}
    in:
      - {from: /topic/commands.>, to: "commands/{1}"} # add transformation: none if JMS consumes it too
      - {from: /queue/legacy.*, to: "legacy/{1}/commands", envelope: json}

listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:1883"}

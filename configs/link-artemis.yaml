# Devices reach JMS applications on ActiveMQ Artemis. This follows its manual, and is untested against it.
links:
  - name: erp
    url: stomp://127.0.0.1:61613
    dialect: artemis
    login: pontoon
    password: change-me # or "${env:ERP_PASSWORD}"
    out:
      - {from: plant/+/orders, to: "/queue/orders.{1}"} # anycast
      - {from: plant/+/readings, to: "/topic/readings.{1}"} # multicast
    in:
      - {from: "/topic/commands.#", to: "commands/{1}"}
      - {from: /queue/jobs, to: jobs}

listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:1883"}

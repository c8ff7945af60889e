# Devices reach applications on RabbitMQ, through its plugin rabbitmq_stomp.
links:
  - name: erp
    url: stomp://127.0.0.1:61613
    dialect: rabbitmq
    host: plant # the virtual host
    login: pontoon
    password: change-me # or "${env:ERP_PASSWORD}"
    out:
      - {from: plant/+/orders, to: "/queue/orders.{1}"} # declared if it is missing
      - {from: plant/+/invoices, to: /amq/queue/invoices} # one that exists, with any arguments
      - {from: plant/+/readings, to: "/topic/readings.{1}"}
      - {from: plant/+/alarms, to: "/exchange/events/alarms.{1}"}
    in:
      - {from: "/topic/commands.#", to: "commands/{1}"}
      - {from: /exchange/events/notices.*, to: "notices/{1}"}
      - {from: /amq/queue/jobs, to: jobs}

listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:1883"}

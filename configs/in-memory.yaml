# Live data only, with nothing on disk. Persistent messages and durable subscriptions are refused.
listeners:
  - {protocol: mqtt}
  - {protocol: stomp, transport: direct}
store: {enabled: false}
limits: {max_memory: 512MiB}
log: {format: json}

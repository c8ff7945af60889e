# One gateway with its store on a volume. README.md says how to set the variables.
name: pontoon

services:
  pontoon:
    image: pontoon
    build: ..
    restart: unless-stopped
    stop_grace_period: 30s # above limits.drain_timeout
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      APP_PASSWORD_HASH: ${APP_PASSWORD_HASH:?set it to what pontoon passwd prints}
      PONTOON_ADMIN__TOKEN: ${ADMIN_TOKEN:?set it to a random text}
    configs: [{source: pontoon, target: /etc/pontoon/pontoon.yaml}]
    volumes: ["data:/data"]
    ports: ["127.0.0.1:1883:1883", "127.0.0.1:61613:61613", "127.0.0.1:8161:8161"]
    healthcheck:
      test: [CMD, pontoon, health, --ready]
      interval: 5s
      timeout: 6s
      start_period: 5m

configs:
  pontoon:
    content: |
      auth:
        users:
          - {name: app, password_hash: "$${env:APP_PASSWORD_HASH}"}
      limits: {drain_timeout: 20s}

volumes:
  data:

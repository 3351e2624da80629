# statestored with a durable Redis, for one machine. docs/install.md has the commands.
services:
  statestored:
    build: .
    command: [serve]
    environment:
      STATESTORED_STORE: redis://redis:6379
      STATESTORED_TOKEN_FILE: tokens.jsonl
      STATESTORED_MQTT_LISTEN: ":1883"
    # Tokens travel unencrypted, so the ports are published to this machine only.
    ports:
      - 127.0.0.1:7470:7470
      - 127.0.0.1:1883:1883
    volumes:
      - tokens:/data
    depends_on:
      redis:
        condition: service_healthy
    stop_grace_period: 20s
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  redis:
  tokens:

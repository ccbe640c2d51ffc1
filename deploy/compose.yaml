# A scaled-out installation on one host. docs/deployment.md has the steps.
name: agentconsole

x-common: &common
  restart: unless-stopped
  logging:
    driver: local

x-console: &console
  <<: *common
  image: agentconsole
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 30s
  environment:
    AGENTCONSOLE_PUBLIC_URL: https://${CONSOLE_HOST:?Set it in .env}
    AGENTCONSOLE_SECRET_KEY: ${AGENTCONSOLE_SECRET_KEY:?Set it in .env}
    AGENTCONSOLE_SECRET_KEY_FALLBACKS: ${AGENTCONSOLE_SECRET_KEY_FALLBACKS:-}
    DATABASE_URL: postgresql://agentconsole:${POSTGRES_PASSWORD:?Set it in .env}@postgres/agentconsole
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
    AGENTCONSOLE_FILES_URL: ${AGENTCONSOLE_FILES_URL:-file:///files}
    AGENTCONSOLE_TRUSTED_PROXIES: 172.29.84.2
    AGENTCONSOLE_METRICS_TOKEN: ${AGENTCONSOLE_METRICS_TOKEN:-}
    AGENTCONSOLE_LOG_FORMAT: json
    AGENTCONSOLE_LOG_LEVEL: info
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  proxy:
    <<: *common
    image: nginx:1.28-alpine
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      console: {ipv4_address: 172.29.84.2}
      machines:
        aliases: ["${CONSOLE_HOST}"]
    depends_on:
      server-1: {condition: service_healthy}
      server-2: {condition: service_healthy}

  # nginx looks the servers up only when it starts, so their addresses are fixed.
  server-1:
    <<: *console
    build: {context: .., dockerfile: deploy/Dockerfile, target: server}
    command: [serve, --host, 0.0.0.0, --no-worker, --no-daemon]
    volumes: [server-1:/data, files:/files]
    networks:
      console: {ipv4_address: 172.29.84.11}

  server-2:
    <<: *console
    command: [serve, --host, 0.0.0.0, --no-worker, --no-daemon]
    volumes: [server-2:/data, files:/files]
    networks:
      console: {ipv4_address: 172.29.84.12}

  worker:
    <<: *console
    command: [worker, --host, 0.0.0.0, --probe-port, "8000"]
    volumes: [worker:/data, files:/files]
    networks: [console]

  postgres:
    <<: *common
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: agentconsole
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    shm_size: 256m
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [console]
    healthcheck:
      # By TCP, since the server that sets a new database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agentconsole]
      interval: 5s
      start_period: 60s

  redis:
    <<: *common
    image: redis:7-alpine
    # It holds only hints, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    networks: [console]

  # Started with --profile daemon, once there is a pool's token.
  daemon:
    <<: *common
    profiles: [daemon]
    image: agentconsole-daemon
    pull_policy: never
    build: {context: .., dockerfile: deploy/Dockerfile, target: daemon}
    command: [daemon]
    environment:
      AGENTCONSOLE_DAEMON_SERVER: https://${CONSOLE_HOST}
      AGENTCONSOLE_DAEMON_TOKEN_FILE: /run/secrets/pool-token
      # For running turns to end: ten seconds less than the container is given to stop.
      AGENTCONSOLE_GRACE_SECONDS: "20"
      AGENTCONSOLE_LOG_FORMAT: json
      SSL_CERT_FILE: ${DAEMON_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}
      NODE_EXTRA_CA_CERTS: ${DAEMON_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}
    secrets: [pool-token]
    # No name, so that each copy under --scale has a folder of its own and is a machine of its own.
    volumes: [/data, ./ca:/etc/agentconsole/ca:ro]
    # Agents reach the proxy and the internet, and neither the database nor Redis.
    networks: [machines]
    cap_drop: [ALL]
    # What bubblewrap needs to make namespaces and mount /proc.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    stop_grace_period: 30s
    depends_on: [proxy]

secrets:
  pool-token:
    environment: POOL_TOKEN

networks:
  console:
    ipam:
      config: [{subnet: 172.29.84.0/24, ip_range: 172.29.84.128/25}]
  machines: {}

volumes:
  files: {}
  postgres: {}
  server-1: {}
  server-2: {}
  worker: {}

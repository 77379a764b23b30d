# docker compose up -d          one server, at http://127.0.0.1:8000
# docker compose run --rm demo  the simulated arm, learning through that server
# docker compose up -d proxy    a fleet: two servers behind nginx, at http://127.0.0.1:8080
name: cmac

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # Rotated, unlike the default.

x-environment: &environment
  CMAC_TOKEN: ${CMAC_TOKEN:-}  # If empty, the first server makes a token, and all share it through this file.
  CMAC_TOKEN_FILE: /secrets/token
  CMAC_GRACE: "50"  # Within stop_grace_period.

x-server: &server
  <<: *confined
  build: {context: .., dockerfile: docker/Dockerfile}
  environment: *environment
  restart: unless-stopped
  stop_grace_period: 60s

services:
  server:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data", "cache:/cache", "secrets:/secrets"]

  demo:
    <<: *confined
    profiles: [demo]
    build: {context: .., dockerfile: docker/Dockerfile, args: {EXTRAS: "[demo]"}}
    command: [demo, --url, "http://server:8000"]
    environment:
      <<: *environment
      MPLCONFIGDIR: /tmp/matplotlib
    healthcheck: {disable: true}
    depends_on:
      server: {condition: service_healthy}
    working_dir: /data  # The plot is saved here.
    volumes: ["plots:/data", "secrets:/secrets:ro"]

  server-1:
    <<: *server
    profiles: [fleet]
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["data-1:/data", "cache:/cache", "secrets:/secrets"]

  server-2:
    <<: *server
    profiles: [fleet]
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["data-2:/data", "cache:/cache", "secrets:/secrets"]

  proxy:
    <<: *confined
    profiles: [fleet]
    image: nginx:stable-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr, -c, /etc/cmac/nginx.conf, -g, "daemon off;"]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/cmac/nginx.conf:ro", "./servers.conf:/etc/cmac/servers.conf:ro"]
    # nginx looks the servers' addresses up once, so it restarts with them.
    depends_on:
      server-1: {condition: service_healthy, restart: true}
      server-2: {condition: service_healthy, restart: true}

volumes:
  data:
  data-1:
  data-2:
  cache:
  secrets:
  plots:

# A daemon, a broker and two workers on one machine. See docs/cluster.md.
#
#   export FLYBALL_TOKEN=$(openssl rand -hex 24) FLYBALL_NATS_AUTH=$(openssl rand -hex 24)
#   docker compose -f deploy/compose.yaml up --build --scale worker=4
name: flyball

x-flyball: &flyball
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    FLYBALL_TOKEN: ${FLYBALL_TOKEN:?set it to a token for the daemon}
    FLYBALL_NATS_AUTH: ${FLYBALL_NATS_AUTH:?set it to a token for the broker}
  depends_on: [nats]
  restart: unless-stopped

services:
  nats:
    image: nats:2.9
    # No volume: the daemon fills the queue again from its database.
    command: [--jetstream, --auth, "${FLYBALL_NATS_AUTH}"]
    restart: unless-stopped

  daemon:
    <<: *flyball
    command: [--listen, "0.0.0.0:8080", --db, /var/lib/flyball/flyball.db, --nats, "nats://nats:4222"]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/var/lib/flyball"]

  worker:
    <<: *flyball
    command: [--worker, --nats, "nats://nats:4222", --server, "http://daemon:8080", --workers, "1"]
    healthcheck:
      disable: true # a worker listens on no port
    deploy:
      replicas: 2

volumes:
  data:

# LEVERET_PASSWORD=... docker compose -f deploy/compose.yaml up
services:
  leveret:
    build: ..
    restart: unless-stopped
    environment:
      # Used at the first start only.
      RABBITMQ_DEFAULT_USER: admin
      RABBITMQ_DEFAULT_PASS: ${LEVERET_PASSWORD:?choose a password for the user admin}
      RABBITMQ_DEFAULT_VHOST: /
    ports:
      - 5672:5672
      - 15672:15672
    volumes:
      - data:/var/lib/leveret
    # The health check is the image's, so other services can depend on `service_healthy`.

volumes:
  data:

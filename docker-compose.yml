name: forecastd

services:
  redis:
    image: redis:7.4-alpine
    # Cache entries expire long before streams do, so they are evicted first.
    command: ["redis-server", "--maxmemory", "768mb", "--maxmemory-policy", "volatile-ttl", "--save", "300 1"]
    mem_limit: 1280m
    volumes: ["redis:/data"]
    restart: unless-stopped

  trainer:
    build: {context: ., target: train}
    volumes: ["models:/models", "unpublished:/unpublished"]

  api:
    build: {context: ., target: serve}
    # Published on loopback alone, so no key is needed. If FORECASTD_API_KEYS is set, it is enforced.
    ports: ["127.0.0.1:8000:8000"]
    environment:
      FORECASTD_NO_AUTH: "true"
      FORECASTD_API_KEYS: ${FORECASTD_API_KEYS:-}
      FORECASTD_REDIS_URL: redis://redis:6379
    volumes: ["models:/models:ro"]
    read_only: true
    tmpfs: ["/tmp"]
    cap_drop: ["ALL"]
    depends_on:
      redis: {condition: service_started}
      trainer: {condition: service_completed_successfully}
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 3s
      start_period: 15s
    logging:
      options: {max-size: 20m, max-file: "3"}
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  models:
  unpublished:
  redis:

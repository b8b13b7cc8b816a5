# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build

x-gpu: &gpu
  build: {target: gpu}
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  trainer:
    <<: *gpu
    command: ["demo", "--no-serve", "--device", "cuda"]
  api:
    <<: *gpu

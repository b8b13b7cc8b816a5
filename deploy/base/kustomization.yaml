apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, redis.yaml, nightly.yaml]
configMapGenerator:
  - name: forecastd
    literals:
      - FORECASTD_STORE=s3://your-bucket/models
      - FORECASTD_REDIS_URL=redis://forecastd-redis:6379
images:
  - {name: forecastd-serve, newName: registry.example/forecastd-serve, newTag: 0.2.0}
  - {name: forecastd-train, newName: registry.example/forecastd-train, newTag: 0.2.0}

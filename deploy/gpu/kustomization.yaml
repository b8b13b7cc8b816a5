apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: registry.example/forecastd-serve, newName: registry.example/forecastd-gpu}
  - {name: registry.example/forecastd-train, newName: registry.example/forecastd-gpu}
patches:
  - target: {kind: Deployment, name: forecastd}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
  - target: {kind: CronJob}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
# Each patch takes one GPU. They set the image themselves, so it does not matter what the base calls its own.
# Add serving.yaml to put the API on a GPU.
patches:
  - path: training.yaml
    target: {kind: CronJob}
images:
  - {name: forecastd-gpu, newName: registry.example/forecastd-gpu, newTag: 0.2.0}

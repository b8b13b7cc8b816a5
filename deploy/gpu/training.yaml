# The nightly job holds a GPU while it runs. With --device=cuda it fails, rather than quietly training on a CPU.
- {op: replace, path: /spec/jobTemplate/spec/template/spec/containers/0/image, value: forecastd-gpu}
- {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/args/-, value: --device=cuda}
- {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
- op: add
  path: /spec/jobTemplate/spec/template/spec/tolerations
  value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]

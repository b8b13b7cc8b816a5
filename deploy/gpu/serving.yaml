# The API holds a GPU for as long as it runs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecastd
spec:
  replicas: 1
  # An update must free the GPU before the new pod can have it.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: api
          image: forecastd-gpu
          args: [serve, --device=cuda]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
---
# Scaling by CPU use would ask for GPUs that the cluster may not have.
$patch: delete
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: forecastd

apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecastd-redis
spec:
  selector:
    matchLabels: {app: forecastd-redis}
  template:
    metadata:
      labels: {app: forecastd-redis}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 999}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args: [redis-server, --maxmemory, 768mb, --maxmemory-policy, volatile-ttl, --save, ""]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          readinessProbe:
            tcpSocket: {port: 6379}
---
apiVersion: v1
kind: Service
metadata:
  name: forecastd-redis
spec:
  selector: {app: forecastd-redis}
  ports:
    - port: 6379
---
# Redis has no password here, so only the API may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: forecastd-redis
spec:
  podSelector:
    matchLabels: {app: forecastd-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: forecastd}

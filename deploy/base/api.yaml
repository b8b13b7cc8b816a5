apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecastd
spec:
  selector:
    matchLabels: {app: forecastd}
  template:
    metadata:
      labels: {app: forecastd}
    spec:
      # A Service named forecastd would otherwise set FORECASTD_PORT to its own address.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext: {runAsNonRoot: true}
      containers:
        - name: api
          image: forecastd-serve
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: forecastd}
            - secretRef: {name: forecastd}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Keep answering until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: forecastd
spec:
  selector: {app: forecastd}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: forecastd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: forecastd}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}

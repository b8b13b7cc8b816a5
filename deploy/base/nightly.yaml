apiVersion: batch/v1
kind: CronJob
metadata:
  name: forecastd-nightly
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 3600
      template:
        spec:
          enableServiceLinks: false
          restartPolicy: Never
          securityContext: {runAsNonRoot: true}
          containers:
            - name: trainer
              image: forecastd-train
              # Once a first version exists, --from=readings in place of --name is quicker.
              args: [train, /data/readings.parquet, --name=readings, --max-minutes=10]
              envFrom:
                - configMapRef: {name: forecastd}
                - secretRef: {name: forecastd}
              resources:
                requests: {cpu: "2", memory: 2Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - {name: data, mountPath: /data, readOnly: true}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: forecastd-data, readOnly: true}

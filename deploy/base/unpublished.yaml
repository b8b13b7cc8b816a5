# An optional patch. A pod's own files go with it, so a model that cannot be published needs a volume to wait in.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: forecastd-nightly
spec:
  jobTemplate:
    spec:
      template:
        spec:
          securityContext: {fsGroup: 10001}
          containers:
            - name: trainer
              volumeMounts:
                - {name: unpublished, mountPath: /unpublished}
          volumes:
            - name: unpublished
              persistentVolumeClaim: {claimName: forecastd-unpublished}

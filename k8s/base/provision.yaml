# Creates the streams and consumers. Running it again is harmless.
apiVersion: batch/v1
kind: Job
metadata: {name: provision}
spec:
  backoffLimit: 12
  ttlSecondsAfterFinished: 60  # A Job cannot be changed, so it makes way for the next apply.
  template:
    metadata: {labels: {app.kubernetes.io/name: provision}}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: fourfold
          args: [provision]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}

# What every pod of our own image shares. None keeps anything on disk.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {fourfold/nats-client: "true"}
    spec:
      containers:
        - name: fourfold
          image: fourfold:0.2.0
          envFrom:
            - configMapRef: {name: fourfold}
          env:
            - name: FOURFOLD_NATS_URL
              valueFrom: {secretKeyRef: {name: fourfold, key: nats-url}}
          volumeMounts:
            - {name: scratch, mountPath: /data, subPath: data}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 1Gi}}

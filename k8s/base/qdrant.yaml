# One node is enough for durability: the index is a projection of the log.
apiVersion: v1
kind: Service
metadata: {name: qdrant}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: qdrant}
  ports: [{name: http, port: 6333}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: qdrant}
spec:
  serviceName: qdrant
  selector: {matchLabels: {app.kubernetes.io/name: qdrant}}
  template:
    metadata: {labels: {app.kubernetes.io/name: qdrant}}
    spec:
      containers:
        - name: qdrant
          image: qdrant/qdrant:v1.20.2-unprivileged
          env:
            - {name: QDRANT__SERVICE__API_KEY, valueFrom: {secretKeyRef: {name: fourfold, key: qdrant-api-key}}}
            - {name: QDRANT__TELEMETRY_DISABLED, value: "true"}
            - {name: QDRANT__STORAGE__STORAGE_PATH, value: /data/storage}
            - {name: QDRANT__STORAGE__SNAPSHOTS_PATH, value: /data/snapshots}
            - {name: QDRANT_INIT_FILE_PATH, value: /data/initialized}
          ports: [{name: http, containerPort: 6333}]
          startupProbe: {httpGet: {path: /readyz, port: http}, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {memory: 4Gi}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}

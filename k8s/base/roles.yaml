# patches/ adds what the roles share. No Deployment sets `replicas`, so an apply never undoes an autoscaler.
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports: [{name: http, port: 8400}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: gateway}}
  template:
    metadata: {labels: {app.kubernetes.io/name: gateway}}
    spec:
      containers:
        - name: fourfold
          args: [gateway]
          resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 2Gi}}
          env:
            - {name: FOURFOLD_API_KEYS, valueFrom: {secretKeyRef: {name: fourfold, key: api-keys}}}
          lifecycle:
            preStop: {sleep: {seconds: 5}}  # Requests keep arriving until every node has seen the pod leave.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: writer}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: writer}}
  template:
    metadata: {labels: {app.kubernetes.io/name: writer}}
    spec:
      containers:
        - name: fourfold
          args: [worker, writer]
          resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: selector}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: selector}}
  template:
    metadata: {labels: {app.kubernetes.io/name: selector}}
    spec:
      containers:
        - name: fourfold
          args: [worker, selector]
          resources: {requests: {cpu: "1", memory: 768Mi}, limits: {memory: 2Gi}}
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: anthropic-api-key, optional: true}}
            - name: FOURFOLD_MODEL_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: model-api-key, optional: true}}
            - {name: FOURFOLD_QDRANT_URL, value: "http://qdrant:6333"}
            - {name: FOURFOLD_QDRANT_API_KEY, valueFrom: {secretKeyRef: {name: fourfold, key: qdrant-api-key}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: compressor}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: compressor}}
  template:
    metadata: {labels: {app.kubernetes.io/name: compressor}}
    spec:
      containers:
        - name: fourfold
          args: [worker, compressor]
          resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 2Gi}}
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: anthropic-api-key, optional: true}}
            - name: FOURFOLD_MODEL_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: model-api-key, optional: true}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: isolator}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: isolator}}
  template:
    metadata: {labels: {app.kubernetes.io/name: isolator}}
    spec:
      containers:
        - name: fourfold
          args: [worker, isolator]
          resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: anthropic-api-key, optional: true}}
            - name: FOURFOLD_MODEL_API_KEY
              valueFrom: {secretKeyRef: {name: fourfold, key: model-api-key, optional: true}}

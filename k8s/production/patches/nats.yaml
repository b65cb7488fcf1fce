apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  template:
    spec:
      # Two copies on one machine would fail together, and take the quorum with them.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/name: nats}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: nats}}
      containers:
        - name: nats
          resources: {requests: {cpu: "2", memory: 4Gi}}
          volumeMounts: [{name: tls, mountPath: /etc/nats-tls}]
      volumes: [{name: tls, secret: {secretName: nats-tls}}]

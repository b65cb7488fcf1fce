# Each worker scales on its own consumers' lag. None scales to zero, because a turn would wait for a cold start.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 10
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 600m}}}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: writer}
spec:
  scaleTargetRef: {name: writer}
  minReplicaCount: 2
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_INBOX
        consumer: writer
        lagThreshold: "50"
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_HOPS
        consumer: writer
        lagThreshold: "50"
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_WORK
        consumer: writer
        lagThreshold: "50"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: selector}
spec:
  scaleTargetRef: {name: selector}
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_HOPS
        consumer: selector
        lagThreshold: "10"
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_WORK
        consumer: selector
        lagThreshold: "10"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: compressor}
spec:
  scaleTargetRef: {name: compressor}
  minReplicaCount: 2
  maxReplicaCount: 10
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_HOPS
        consumer: compressor
        lagThreshold: "20"
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_WORK
        consumer: compressor
        lagThreshold: "20"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: isolator}
spec:
  scaleTargetRef: {name: isolator}
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_HOPS
        consumer: isolator
        lagThreshold: "8"
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.fourfold.svc:8222
        account: FOURFOLD
        stream: FOURFOLD_WORK
        consumer: isolator
        lagThreshold: "8"

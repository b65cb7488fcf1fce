# The whole service at one replica per role. It needs the Secrets that ../secrets creates.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fourfold
labels:
  - pairs: {app.kubernetes.io/part-of: fourfold}
    includeTemplates: true
resources: [namespace.yaml, nats.yaml, qdrant.yaml, provision.yaml, roles.yaml, network.yaml]
configMapGenerator:
  - name: fourfold
    literals:
      - FOURFOLD_HOST=0.0.0.0
      - FOURFOLD_PORT=8400
      - FOURFOLD_PROBE_PORT=8400
      - FOURFOLD_REPLICAS=3
      - FOURFOLD_TENANT_STORAGE_MB=10000
  - name: nats
    files: [nats.conf]
    literals: [client-tls.conf=, route-tls.conf=]
patches:
  - path: patches/restricted.yaml
    target: {kind: Deployment|StatefulSet|Job}
  - path: patches/fourfold.yaml
    target: {kind: Deployment|Job}
  - path: patches/role.yaml
    target: {kind: Deployment}

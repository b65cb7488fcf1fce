# Adds autoscaling, disruption budgets, spreading and TLS. It needs KEDA, three nodes, and a Secret `nats-tls`
# (ca.crt, tls.crt, tls.key): a certificate for both server and client use, naming nats.fourfold.svc and
# *.nats-nodes.fourfold.svc, from an authority that signs nothing else.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fourfold
resources: [../base, scaling.yaml, disruption.yaml]
images:
  - {name: fourfold, newName: registry.example.com/fourfold}  # Where you pushed the image.
configMapGenerator:
  - name: fourfold
    behavior: merge
    literals: [FOURFOLD_NATS_CA=/etc/nats-tls/ca.crt]
  - name: nats
    behavior: merge
    files: [client-tls.conf=tls.conf, route-tls.conf=tls.conf]
patches:
  - path: patches/nats.yaml
  - path: patches/trust.yaml
    target: {kind: Deployment|Job}
  - path: patches/spread.yaml
    target: {kind: Deployment}

# Nothing is allowed but DNS and what follows. Label a namespace fourfold/client=true to let it send turns, and
# fourfold/monitoring=true to let it scrape metrics and receive traces.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: nats}}
  ingress:
    - from:
        - podSelector: {matchLabels: {fourfold/nats-client: "true"}}
        - namespaceSelector: {matchLabels: {fourfold/client: "true"}}
      ports: [{port: 4222}]
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: nats}}}]
      ports: [{port: 6222}]
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}
        - namespaceSelector: {matchLabels: {fourfold/monitoring: "true"}}
      ports: [{port: 8222}]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: nats}}}]
      ports: [{port: 6222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: roles}
spec:
  podSelector: {matchLabels: {fourfold/nats-client: "true"}}
  ingress:
    - from: [{namespaceSelector: {matchLabels: {fourfold/monitoring: "true"}}}]
      ports: [{port: 8400}]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: nats}}}]
      ports: [{port: 4222}]
    - to: [{namespaceSelector: {matchLabels: {fourfold/monitoring: "true"}}}]
      ports: [{port: 4318}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: gateway}}
  ingress:
    - from: [{namespaceSelector: {matchLabels: {fourfold/client: "true"}}}]
      ports: [{port: 8400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: qdrant}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: qdrant}}
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: selector}}}]
      ports: [{port: 6333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: selector}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: selector}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: qdrant}}}]
      ports: [{port: 6333}]
---
# The model's API, on public addresses only. The writer calls no model.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: model}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [gateway, selector, compressor, isolator]}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]

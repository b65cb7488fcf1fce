apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/name: gateway}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: writer}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/name: writer}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: selector}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/name: selector}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: compressor}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/name: compressor}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: isolator}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/name: isolator}}}

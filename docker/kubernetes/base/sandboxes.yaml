# Whoever may create pods in a namespace can read its Secrets. So sandboxes have a namespace that holds nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: metaconductor-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# A second wall, where the cluster enforces it. The first is inside each pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-network
  namespace: metaconductor-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: run-sandboxes
  namespace: metaconductor-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Each process has one Job, which owns its pods.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: run-sandboxes
  namespace: metaconductor-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: run-sandboxes
subjects:
  - kind: ServiceAccount
    name: conductor
    namespace: metaconductor

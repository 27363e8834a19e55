# All that `run --backend existing` and `watch` need without --allow-probes. Nothing here writes.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-conformance-reader
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reader
  namespace: gpu-conformance-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-conformance-reader
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies, nvidiadrivers, gpuclusters]
    verbs: [list, watch]
  - apiGroups: [amd.com, kmm.sigs.x-k8s.io]
    resources: [deviceconfigs, nodemodulesconfigs]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager, kube-scheduler]
    verbs: [get]
  - nonResourceURLs: [/readyz, /version]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-conformance-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-conformance-reader}
subjects:
  - {kind: ServiceAccount, name: reader, namespace: gpu-conformance-reader}
---
# Pods are read in the operator's namespace alone. If yours has another name, change it twice below.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-conformance-reader
  namespace: gpu-operator
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-conformance-reader
  namespace: gpu-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-conformance-reader}
subjects:
  - {kind: ServiceAccount, name: reader, namespace: gpu-conformance-reader}

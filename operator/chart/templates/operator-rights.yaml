apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-operator
rules:
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies, nvidiadrivers]
    verbs: [list, watch]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies/status, nvidiadrivers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-operator}
subjects:
  - {kind: ServiceAccount, name: gpu-operator, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, create, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpu-operator}
subjects:
  - {kind: ServiceAccount, name: gpu-operator, namespace: {{ .Release.Namespace | quote }}}

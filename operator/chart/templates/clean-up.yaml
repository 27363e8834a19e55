{{/* It runs once the release is gone, so it brings its own account and rights. */}}
{{- define "hook" }}
  name: gpu-operator-clean-up
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: {{ quote . }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "hook" 0 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ include "hook" 0 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
  {{- if .Values.operator.cleanupCRD }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [clusterpolicies.nvidia.com, nvidiadrivers.nvidia.com]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ include "hook" 0 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpu-operator-clean-up}
subjects:
  - {kind: ServiceAccount, name: gpu-operator-clean-up, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ include "hook" 1 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: gpu-operator-clean-up
      {{- include "operator.placement" . | nindent 6 }}
      containers:
        - name: gpu-operator
          image: {{ include "operator.image" . | quote }}
          args: [clean-up{{ if .Values.operator.cleanupCRD }}, --crds{{ end }}]

{{- $deployments := dict "amd-gpu-operator-gpu-operator-charts-controller-manager" "manager" "kmm" "manager" "webhook" "webhook-server" }}
{{- range $name, $container := $deployments }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: {{ $name }}}}
  template:
    metadata: {labels: {app.kubernetes.io/component: {{ $name }}}}
    spec:
      containers: [{name: {{ $container }}, image: "sample.example/{{ $name }}:1"}]
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sample}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: sample}
---
apiVersion: v1
kind: Service
metadata: {name: webhook}
spec: {selector: {app.kubernetes.io/component: webhook}, ports: [{port: 443}]}
---
# If it were installed, no Module could be made.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sample}
webhooks:
  - name: modules.sample.example
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: webhook, namespace: {{ .Release.Namespace }}}}
    rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [modules]}]
{{- if .Values.crds.defaultCR.install }}
---
apiVersion: amd.com/v1alpha1
kind: DeviceConfig
metadata: {name: default}
spec: {{ toJson .Values.deviceConfig.spec }}
{{- end }}

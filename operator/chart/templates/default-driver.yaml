{{- with .Values.driver }}
{{- if and .enabled .nvidiaDriverCRD.enabled .nvidiaDriverCRD.deployDefaultCR }}
{{- $spec := include "operand" (omit . "enabled") | fromJson }}
{{- $_ := set $spec "gdrcopy" (include "operand" $.Values.gdrcopy | fromJson) }}
{{- $_ := set $spec "repoConfig" (dict "name" .repoConfig.configMapName) }}
{{- $_ := set $spec "driverType" "gpu" }}
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata:
  name: default
spec: {{ merge $spec (pick $.Values.daemonsets "labels" "annotations" "tolerations" "priorityClassName") | toJson }}
{{- end }}
{{- end }}

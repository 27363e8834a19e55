{{- $driver := include "operand" .Values.driver | fromJson }}
{{- $_ := set $driver "useNvidiaDriverCRD" .Values.driver.nvidiaDriverCRD.enabled }}
{{- $_ := set $driver "repoConfig" .Values.driver.repoConfig }}
{{- $upgrades := omit .Values.driver.upgradePolicy "gpuPodDeletion" }}
{{- $_ := set $upgrades "podDeletion" (.Values.driver.upgradePolicy.gpuPodDeletion | default dict) }}
{{- $_ := set $driver "upgradePolicy" $upgrades }}
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
spec:
  daemonsets: {{ toJson .Values.daemonsets }}
  mig: {{ toJson .Values.mig }}
  sandboxWorkloads: {{ toJson .Values.sandboxWorkloads }}
  driver: {{ toJson $driver }}
  {{- range list "toolkit" "validator" "devicePlugin" "gfd" "dcgmExporter" "migManager" "gdrcopy" "vgpuDeviceManager" "vfioManager" }}
  {{ . }}: {{ include "operand" (get $.Values . | default dict) }}
  {{- end }}

{{- with .Values.driver }}
{{- if and .enabled .nvidiaDriverCRD.enabled .nvidiaDriverCRD.deployDefaultCR }}
apiVersion: nvidia.com/v1alpha1
kind: NVIDIADriver
metadata:
  name: default
spec: {{ include "operand" (omit . "enabled") }}
{{- end }}
{{- end }}

{{- with .Values.devicePlugin.config }}
{{- if .create }}
{{- if not (and .name .data) }}{{ fail "devicePlugin.config.create needs a name and data" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
data: {{ toJson .data }}
{{- end }}
{{- end }}

{{- define "operator.image" -}}
{{- with .Values.operator -}}
{{ .repository }}/{{ .image }}:{{ .version | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "operator.placement" -}}
nodeSelector: {{ toJson .Values.operator.nodeSelector }}
tolerations: {{ toJson .Values.operator.tolerations }}
{{- end -}}

{{/* An operand's block, without what is empty. A version typed without quotes is still text. */}}
{{- define "operand" -}}
{{- $block := pick . "enabled" "usePrecompiled" "serviceMonitor" -}}
{{- $given := pick . "repository" "image" "imagePullPolicy" "imagePullSecrets" "env" "args" "resources" "hostNetwork" -}}
{{- range $key, $value := $given }}{{ if $value }}{{ $_ := set $block $key $value }}{{ end }}{{ end -}}
{{- with .version }}{{ $_ := set $block "version" (toString .) }}{{ end -}}
{{- with .config }}{{ $_ := set $block "config" (omit . "create" "data") }}{{ end -}}
{{- with .manager }}{{ $_ := set $block "manager" (include "operand" . | fromJson) }}{{ end -}}
{{- toJson $block -}}
{{- end -}}

{{- define "operator.image" -}}
{{- with .Values.operator -}}
{{ .repository }}/{{ .image }}:{{ .version | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* An operand's block of the policy. A version typed without quotes is still text. */}}
{{- define "operand" -}}
{{- $block := pick . "enabled" "repository" "image" "env" "config" -}}
{{- with .version }}{{ $_ := set $block "version" (toString .) }}{{ end -}}
{{- toJson $block -}}
{{- end -}}

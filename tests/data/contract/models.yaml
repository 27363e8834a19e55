# A template for the chart. The operator leaves this node alone, so only the models act on it.
apiVersion: v1
kind: Pod
metadata:
  name: models
  namespace: {{ .Release.Namespace | quote }}
spec:
  nodeName: models-1
  restartPolicy: Never
  containers:
    {{- range until 12 }}
    - {name: model-{{ . }}, image: model}
    {{- end }}

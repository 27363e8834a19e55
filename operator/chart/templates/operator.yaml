apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-operator
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: 1
  # There is no leader election, so two must never run at once.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: gpu-operator
  template:
    metadata:
      labels:
        app: gpu-operator
    spec:
      serviceAccountName: gpu-operator
      {{- include "operator.placement" . | nindent 6 }}
      containers:
        - name: gpu-operator
          image: {{ include "operator.image" . | quote }}
          env:
            - name: OPERATOR_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: AGENT_ACCOUNT
              value: gpu-operator-agent
            - name: AGENT_IMAGE
              value: {{ include "operator.image" . | quote }}

# Judges the installed operator each night. The verdicts are in the Job's log and exit status.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: gpu-conformance
  namespace: gpu-conformance-reader
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        spec:
          serviceAccountName: reader
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: gpu-conformance
              # Build it from the Dockerfile beside this file, and name your copy here.
              image: gpu-conformance/harness:0.3.0
              args: [run, --backend=existing, --in-cluster]
              workingDir: /tmp
              env:
                - {name: HOME, value: /tmp}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
          volumes:
            # To keep the reports, mount a claim at /tmp/reports.
            - {name: tmp, emptyDir: {}}

operator:
  repository: gpu-conformance
  image: reference-operator
  # Default: the chart's appVersion.
  version: ""
  nodeSelector: {}
  tolerations: []

daemonsets:
  labels: {}
  annotations: {}
  # These replace the default, so keep it when adding one.
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  priorityClassName: system-node-critical
  updateStrategy: RollingUpdate
  rollingUpdate:
    maxUnavailable: "1"

driver:
  enabled: true
  repository: gpu-conformance
  image: driver-stand-in
  version: "580.95.05"
  nvidiaDriverCRD:
    # NVIDIADriver resources own the driver, in place of the ClusterPolicy.
    enabled: false
    deployDefaultCR: true
  upgradePolicy:
    autoUpgrade: true
    maxParallelUpgrades: 1
    maxUnavailable: 25%
    gpuPodDeletion:
      force: false
      deleteEmptyDir: false

mig:
  strategy: single

# Each also takes repository, image, version and env. Without an image it runs the operator's.
toolkit: {enabled: true}
validator: {}
devicePlugin: {enabled: true}
gfd: {enabled: true}
dcgmExporter: {enabled: true}
migManager:
  enabled: true
  config:
    default: all-disabled

# Lets only the operator's namespace reach its pods. They listen on no port.
networkPolicy:
  enabled: false

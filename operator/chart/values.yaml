operator:
  repository: gpu-conformance
  image: reference-operator
  # Default: the chart's appVersion.
  version: ""
  nodeSelector: {}
  tolerations: []
  # Uninstalling also removes the two CRDs.
  cleanupCRD: false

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

# Every operand takes these. Without an image it runs the operator's.
validator: &operand
  repository: ""
  image: ""
  version: ""
  imagePullPolicy: ""
  imagePullSecrets: []
  env: []
  args: []
  resources: {}
  hostNetwork: false

driver:
  <<: *operand
  enabled: true
  repository: gpu-conformance
  image: driver-stand-in
  version: "580.95.05"
  usePrecompiled: false
  # A ConfigMap of package repositories.
  repoConfig: {configMapName: ""}
  # With an image, an init container of the driver's pod.
  manager: &helper {repository: "", image: "", version: "", imagePullPolicy: "", imagePullSecrets: [], env: []}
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

# A second container of the driver's pod.
gdrcopy: {<<: *helper, enabled: false}

mig:
  strategy: single

toolkit: {<<: *operand, enabled: true}
gfd: {<<: *operand, enabled: true}
devicePlugin:
  <<: *operand
  enabled: true
  # `default` is the entry for nodes that name none by the label nvidia.com/device-plugin.config.
  config: {create: false, name: "", default: "", data: {}}
dcgmExporter:
  <<: *operand
  enabled: true
  serviceMonitor: {enabled: false}
migManager:
  <<: *operand
  enabled: true
  config:
    default: all-disabled

# Nodes labelled nvidia.com/gpu.workload.config=vm-vgpu or vm-passthrough get only their manager.
sandboxWorkloads: {enabled: false}
vgpuDeviceManager: {<<: *operand, enabled: true}
vfioManager: {<<: *operand, enabled: true}

# Lets only the operator's namespace reach its pods. They listen on no port.
networkPolicy:
  enabled: false

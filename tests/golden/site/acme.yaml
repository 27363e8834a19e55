schema: 1
name: acme
vendor: {name: Acme, contact: gpu@acme.example}
dialect: nvidia
chart: ../../../operator/chart
namespace: acme-system
release: acme
values:
  operator:
    version: 25.10
  toolkit: &ours
    repository: acme
    image: toolkit
    version: 20260101
  dcgmExporter:
    <<: *ours
    image: exporter
    version: 4.2
  migManager: {enabled: no}
  driver:
    version: 580.10
    upgradePolicy: {autoUpgrade: on, maxParallelUpgrades: 010, maxUnavailable: 1e1}
  daemonsets:
    labels: {train: 24.10, share: 0.50, since: 2026-01-02, buildTag: 7}
    priorityClassName: ~
optional_values:
  networkPolicy: {enabled: yes}
features: [driver-pools, mig]
driver_versions: [570.10, 580.10]
timing: {reaction_seconds: 0.5, deadline_seconds: 8, startup_seconds: 7}
wake_up: node-churn
python_path: [../../../operator]
operator:
  deployment: gpu-operator
  container: gpu-operator
  python: reference_operator.main:main
containers:
  - {name: gpu-feature-discovery, coroutine: "reference_operator.agents.discovery:run"}
  - {name: nvidia-device-plugin, coroutine: "reference_operator.agents.capacity:run"}
  - {name: nvidia-mig-manager, model: "nvidia.mig_manager:run"}
  - {image: "acme/exporter:*", pod_labels: {train: 24.10}, idle: true}
  - {name: nvidia-*, coroutine: "reference_operator.agents.stand_in:run"}
older:
  chart: ../../../operator/chart
  rename: {operator: {version: 25.3}}
rights:
  - operand: feature-discovery
    env: {USE_NODE_FEATURE_API: true}
    group: nfd.k8s-sigs.io
    resource: nodefeatures
    verbs: [get, create, update]
kind:
  pin: [operator]
  stand_in_images: ["acme/driver:{version}-{os}"]

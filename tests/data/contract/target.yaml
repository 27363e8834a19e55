# The reference operator, beside one pod with a container for each model of nvidia.yaml in 0.2.0.
name: contract
dialect: nvidia
chart: ./operator/chart
optional_values: {networkPolicy: {enabled: true}}
features: [driver-pools, mig]
driver_versions: [580.82.07, 580.95.05]
timing: {reaction_seconds: 0.5, deadline_seconds: 8, startup_seconds: 7}
python_path: [., operator]
operator: {deployment: gpu-operator, python: "reference_operator.main:main"}
containers:
  - {name: model-0, model: "nvidia.driver:manager"}
  - {name: model-1, model: "nvidia.driver:run"}
  - {name: model-2, model: "nvidia.validator:check_driver"}
  - {name: model-3, model: "nvidia.validator:toolkit"}
  - {name: model-4, model: "nvidia.validator:check_toolkit"}
  - {name: model-5, model: "nvidia.validator:await_toolkit"}
  - {name: model-6, model: "nvidia.validator:check_cuda"}
  - {name: model-7, model: "nvidia.validator:check_plugin"}
  - {name: model-8, model: "nvidia.validator:run"}
  - {name: model-9, model: "nvidia.devices:plugin"}
  - {name: model-10, model: "nvidia.devices:discovery"}
  - {name: model-11, model: "nvidia.mig_manager:run"}
  - {name: nvidia-dcgm-exporter, coroutine: "agent:run"}
  - {name: gpu-feature-discovery, coroutine: "reference_operator.agents.discovery:run"}
  - {name: nvidia-device-plugin, coroutine: "reference_operator.agents.capacity:run"}
  - {name: nvidia-mig-manager, coroutine: "reference_operator.agents.mig_manager:run"}
  - {name: nvidia-*, coroutine: "reference_operator.agents.stand_in:run"}

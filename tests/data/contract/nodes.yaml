nodes:
  - {name: agents, gpu: h100, gpus_per_node: 2}
  - {name: models, gpu: h100, labels: {nvidia.com/gpu.deploy.operands: "false"}}

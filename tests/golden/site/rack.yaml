schema: 1
nodes:
  - name: rack
    count: 2
    gpu: h100
    gpus_per_node: 8
    os: ubuntu
    os_version: 22.10
    kernel: 5.19.0-46-generic
    labels: {row: 010, leased: true}
  - {name: cpu, arch: arm64, os: rhel, os_version: 9.4, taints: [{key: team, value: web}]}

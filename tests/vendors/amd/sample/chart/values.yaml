crds: {defaultCR: {install: true}}
deviceConfig:
  spec:
    selector: {feature.node.kubernetes.io/amd-gpu: "true"}
    driver: {enable: false, version: "1"}
    devicePlugin: {enableDevicePlugin: true, enableNodeLabeller: true}

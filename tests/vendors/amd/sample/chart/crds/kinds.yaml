apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: deviceconfigs.amd.com}
spec:
  group: amd.com
  scope: Namespaced
  names: {kind: DeviceConfig, plural: deviceconfigs}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: modules.kmm.sigs.x-k8s.io}
spec:
  group: kmm.sigs.x-k8s.io
  scope: Namespaced
  names: {kind: Module, plural: modules}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodemodulesconfigs.kmm.sigs.x-k8s.io}
spec:
  group: kmm.sigs.x-k8s.io
  scope: Cluster
  names: {kind: NodeModulesConfig, plural: nodemodulesconfigs}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}

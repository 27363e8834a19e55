apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nvidiadrivers.nvidia.com
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: NVIDIADriver, plural: nvidiadrivers, singular: nvidiadriver, shortNames: [nvd]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.state}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [image, version]
              properties:
                driverType: {type: string, enum: [gpu], default: gpu}
                version: {type: string}
                image: {type: string}
                repository: {type: string}
                nodeSelector: &text-map
                  type: object
                  additionalProperties: {type: string}
                labels: *text-map
                annotations: *text-map
                priorityClassName: {type: string}
                tolerations:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                usePrecompiled: {type: boolean}
                hostNetwork: {type: boolean}
                imagePullPolicy: &pull-policy {type: string, enum: [Always, IfNotPresent, Never]}
                imagePullSecrets: &texts {type: array, items: {type: string}}
                args: *texts
                resources: {type: object, x-kubernetes-preserve-unknown-fields: true}
                repoConfig:
                  type: object
                  properties:
                    name: {type: string}
                env: &env
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      value: {type: string}
                manager:
                  type: object
                  properties: &helper-fields
                    repository: {type: string}
                    image: {type: string}
                    version: {type: string}
                    imagePullPolicy: *pull-policy
                    imagePullSecrets: *texts
                    env: *env
                gdrcopy:
                  type: object
                  properties:
                    <<: *helper-fields
                    enabled: {type: boolean}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicies.nvidia.com
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies, singular: clusterpolicy}
  versions:
    - name: v1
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
            spec:
              type: object
              properties:
                toolkit: &operand
                  type: object
                  properties: &operand-fields
                    enabled: {type: boolean}
                    repository: {type: string}
                    image: {type: string}
                    version: {type: string}
                    env:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          value: {type: string}
                validator: *operand
                devicePlugin: *operand
                gfd: *operand
                dcgmExporter: *operand
                migManager:
                  type: object
                  properties:
                    <<: *operand-fields
                    config:
                      type: object
                      properties:
                        default: {type: string}
                driver:
                  type: object
                  properties:
                    <<: *operand-fields
                    useNvidiaDriverCRD: {type: boolean}
                    upgradePolicy:
                      type: object
                      properties:
                        autoUpgrade: {type: boolean}
                        maxParallelUpgrades: {type: integer, minimum: 0}
                        maxUnavailable: &amount
                          x-kubernetes-int-or-string: true
                          pattern: "^[0-9]+%?$"
                        podDeletion:
                          type: object
                          properties:
                            force: {type: boolean}
                            deleteEmptyDir: {type: boolean}
                mig:
                  type: object
                  properties:
                    strategy: {type: string, enum: [none, single, mixed]}
                daemonsets:
                  type: object
                  properties:
                    labels: &text-map
                      type: object
                      additionalProperties: {type: string}
                    annotations: *text-map
                    priorityClassName: {type: string}
                    updateStrategy: {type: string, enum: [RollingUpdate, OnDelete]}
                    rollingUpdate:
                      type: object
                      properties:
                        maxUnavailable: *amount
                    tolerations:
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}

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
                    imagePullPolicy: &pull-policy {type: string, enum: [Always, IfNotPresent, Never]}
                    imagePullSecrets: &texts {type: array, items: {type: string}}
                    args: *texts
                    hostNetwork: {type: boolean}
                    resources: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    env: &env
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                          value: {type: string}
                validator: *operand
                gfd: *operand
                vgpuDeviceManager: *operand
                vfioManager: *operand
                sandboxWorkloads: &switch
                  type: object
                  properties:
                    enabled: {type: boolean}
                devicePlugin:
                  type: object
                  properties:
                    <<: *operand-fields
                    config:
                      type: object
                      properties:
                        name: {type: string}
                        default: {type: string}
                dcgmExporter:
                  type: object
                  properties:
                    <<: *operand-fields
                    serviceMonitor: *switch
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
                    usePrecompiled: {type: boolean}
                    repoConfig:
                      type: object
                      properties:
                        configMapName: {type: string}
                    manager:
                      type: object
                      properties: &helper-fields
                        repository: {type: string}
                        image: {type: string}
                        version: {type: string}
                        imagePullPolicy: *pull-policy
                        imagePullSecrets: *texts
                        env: *env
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
                gdrcopy:
                  type: object
                  properties:
                    <<: *helper-fields
                    enabled: {type: boolean}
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

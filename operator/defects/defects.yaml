# `breaks` lists every requirement that must fail; `blocks`, those that can get no verdict.
schema: 1
defects:
  misscheduled-driver:
    summary: Configured tolerations do not reach the driver (R1).
    override: defects.scheduling:misscheduled_driver
    breaks: [SCHED-007]
  mig-manager-everywhere:
    summary: The MIG manager also runs on GPUs without MIG.
    override: defects.scheduling:mig_manager_everywhere
    breaks: [SCHED-001, RULE-006]
    blocks: [RULE-012]
  blind-to-new-nodes:
    summary: Only the nodes that were there at the start are labelled.
    override: defects.scheduling:blind_to_new_nodes
    breaks: [SCHED-002]
  waits-for-departed-nodes:
    summary: The status waits for as many GPU nodes as there ever were.
    override: defects.scheduling:waits_for_departed_nodes
    breaks: [SCHED-003]
  opt-out-ignored:
    summary: The label that turns operands off is not read.
    override: defects.scheduling:opt_out_ignored
    breaks: [SCHED-004]
  opt-out-sticks:
    summary: Opting out sets each operand's own switch, which nothing resets.
    override: defects.scheduling:opt_out_sticks
    breaks: [SCHED-005]
  gpu-taint-untolerated:
    summary: The metrics exporter does not tolerate the GPU taint.
    override: defects.scheduling:gpu_taint_untolerated
    breaks: [SCHED-006]
  mismatch-hidden:
    summary: The status overlooks misscheduled pods.
    override: defects.scheduling:mismatch_hidden
    breaks: [SCHED-008]

  stale-daemonset:
    summary: A pool's DaemonSet stays while its own old selector matches a node (R2).
    override: defects.stale:stale_daemonset
    breaks: [STALE-001, STALE-003, STALE-008]
  pool-recreated:
    summary: A DaemonSet's name depends on the selector.
    override: defects.stale:pool_recreated
    breaks: [STALE-002]
  empty-pool-stays:
    summary: A pool that has run out of nodes keeps its DaemonSet.
    override: defects.stale:empty_pool_stays
    breaks: [STALE-004, STALE-005]
  pools-outlive-their-resource:
    summary: A second owner keeps a deleted resource's DaemonSets alive.
    override: defects.stale:pools_outlive_their_resource
    breaks: [STALE-006]
  disabled-operand-stays:
    summary: Disabling an operand deletes nothing.
    override: defects.stale:disabled_operand_stays
    breaks: [STALE-007]
  forgets-pools-on-restart:
    summary: Only DaemonSets that this process made are cleared away.
    override: defects.stale:forgets_pools_on_restart
    breaks: [STALE-008]
  pool-never-returns:
    summary: A pool's DaemonSet is made only once.
    override: defects.stale:pool_never_returns
    breaks: [STALE-009]
  prunes-neighbours:
    summary: Clearing a pool takes every resource's DaemonSet for that operating system.
    override: defects.stale:prunes_neighbours
    breaks: [STALE-010]
  prunes-strangers:
    summary: A driver's label is taken for ownership.
    override: defects.stale:prunes_strangers
    breaks: [STALE-011]

  readiness-flap:
    summary: Old driver pods are overlooked once the template's labels change (R3).
    override: defects.upgrades:readiness_flap
    breaks: [UPG-002, UPG-004]
  old-pods-count-as-ready:
    summary: Any running driver pod satisfies the status.
    override: defects.upgrades:old_pods_count_as_ready
    breaks: [UPG-001, UPG-002, UPG-003, UPG-004, UPG-005, UPG-006, UPG-013, RULE-005]
  ignores-max-parallel:
    summary: The limit on parallel upgrades is not read.
    override: defects.upgrades:ignores_max_parallel
    breaks: [UPG-007, RULE-001]
  ignores-max-unavailable:
    summary: The limit on unavailable nodes is not read.
    override: defects.upgrades:ignores_max_unavailable
    breaks: [UPG-008]
  last-node-stays-cordoned:
    summary: The last node of an upgrade is not uncordoned.
    override: defects.upgrades:last_node_stays_cordoned
    breaks: [UPG-009, RULE-009]
  uncordons-everything:
    summary: A node's initial state is forgotten.
    override: defects.upgrades:uncordons_everything
    breaks: [UPG-010]
  skips-stuck-driver:
    summary: A node whose new driver crashes counts as done.
    override: defects.upgrades:skips_stuck_driver
    breaks: [UPG-011]
  ready-despite-stuck-driver:
    summary: The status gives up on an upgrade whose driver crashes, and says ready.
    override: defects.upgrades:ready_despite_stuck_driver
    breaks: [UPG-012]
  ready-on-restart:
    summary: The first pass after a restart says ready without looking.
    override: defects.upgrades:ready_on_restart
    breaks: [UPG-013]

  product-label-lost:
    summary: With no device in sight, feature discovery publishes nothing (R4).
    override: defects.partitioning:product_label_lost
    breaks: [MIG-003, MIG-004]
  label-dropped-while-pending:
    summary: The product label is withdrawn for as long as a repartition lasts.
    override: defects.partitioning:label_dropped_while_pending
    breaks: [MIG-001, MIG-003, MIG-004, RULE-003]
  label-dropped-on-failure:
    summary: The product label is withdrawn when a profile is refused.
    override: defects.partitioning:label_dropped_on_failure
    breaks: [MIG-002]
  no-error-suffix:
    summary: With no device in sight, the labels stay as they were.
    override: defects.partitioning:no_error_suffix
    breaks: [MIG-004]
  error-suffix-sticks:
    summary: A node that was once in trouble is never described again.
    override: defects.partitioning:error_suffix_sticks
    breaks: [MIG-005]
  label-outlives-gpu:
    summary: Nothing removes the labels of a GPU that has gone.
    override: defects.partitioning:label_outlives_gpu
    breaks: [MIG-006]
  stale-capacity:
    summary: Capacity counts whole GPUs under every strategy.
    override: defects.partitioning:stale_capacity
    breaks: [MIG-007, MIG-008]
  restarts-neighbours:
    summary: A repartition restarts the exporter on every node.
    override: defects.partitioning:restarts_neighbours
    breaks: [MIG-009]

  namespace-missing:
    summary: The chart's objects name no namespace (R5).
    chart:
      - {files: templates/*.yaml, replace: "\n  namespace: {{ .Release.Namespace | quote }}"}
    breaks: [TMPL-001, TMPL-002, TMPL-003, TMPL-005, TMPL-006, RBAC-001]
  optional-part-lacks-namespace:
    summary: An object that is off by default names no namespace.
    chart:
      - files: templates/network-policy.yaml
        replace: "\n  namespace: {{ .Release.Namespace | quote }}"
    breaks: [TMPL-002]
  binding-to-nobody:
    summary: A binding names an account in a namespace that is written into the chart.
    chart:
      - files: templates/agent-rights.yaml
        replace: "subjects:\n"
        by: "subjects:\n  - {kind: ServiceAccount, name: gpu-operator-agent, namespace: gpu-operator}\n"
    breaks: [TMPL-003]
  object-in-default:
    summary: The chart puts a ConfigMap into default.
    chart:
      - files: templates/operator.yaml
        replace: "apiVersion: apps/v1\n"
        by: |
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: operator-settings, namespace: default}
          ---
          apiVersion: apps/v1
    breaks: [TMPL-004, TMPL-005, TMPL-006]

  counts-one-gpu:
    summary: Feature discovery looks only at the first GPU.
    override: defects.hardware:counts_one_gpu
    breaks: [HW-001, MIG-007, MIG-008]
  memory-in-megabytes:
    summary: The memory label is in MB where MiB is meant.
    override: defects.hardware:memory_in_megabytes
    breaks: [HW-002]
  phantom-gpu:
    summary: The device plugin offers one GPU more than there is.
    override: defects.hardware:phantom_gpu
    breaks: [HW-003, MIG-007, MIG-008]
  devices-leak:
    summary: The container runtime is set up to show every pod all GPUs.
    override: defects.hardware:devices_leak
    breaks: [HW-004]
  exporter-forgotten:
    summary: The metrics exporter is never deployed, and the status does not miss it.
    override: defects.hardware:exporter_forgotten
    only_in: [live]
    breaks: [LIVE-001]
    blocks: [LIVE-002]
  never-ready:
    summary: The status never says ready.
    override: defects.hardware:never_ready
    only_in: [live]
    breaks: [LIVE-002]

  overrules-budgets:
    summary: An eviction that is refused counts as done.
    override: defects.safety:overrules_budgets
    breaks: [SAFE-001]
  cordon-outlives-upgrades:
    summary: With upgrades off, the node in hand is forgotten.
    override: defects.safety:cordon_outlives_upgrades
    breaks: [SAFE-002]
  no-hand-over:
    summary: A driver's DaemonSet that another replaces takes its pods with it.
    override: defects.safety:no_hand_over
    breaks: [SAFE-003, SAFE-005]
  taint-stalls-upgrades:
    summary: No node is upgraded while any driver pod is misscheduled.
    override: defects.safety:taint_stalls_upgrades
    breaks: [SAFE-004]
  new-release-deletes-drivers:
    summary: DaemonSets that another release made are deleted and made again.
    override: defects.safety:new_release_deletes_drivers
    breaks: [SAFE-006, SAFE-014]
  unbound-driver-uncounted:
    summary: A node whose new driver pod is not bound drops out of the count.
    override: defects.safety:unbound_driver_uncounted
    breaks: [SAFE-007]
  done-is-final:
    summary: A node that has been upgraded once is never upgraded again.
    override: defects.safety:done_is_final
    breaks: [SAFE-008]
  slot-leaves-with-node:
    summary: A node that leaves in mid-upgrade keeps its slot.
    override: defects.safety:slot_leaves_with_node
    breaks: [SAFE-009]
  unready-node-uncounted:
    summary: A node that is not ready is not among the unavailable.
    override: defects.safety:unready_node_uncounted
    breaks: [SAFE-010]
  partitions-are-no-gpus:
    summary: Only workloads on whole GPUs are evicted.
    override: defects.safety:partitions_are_no_gpus
    breaks: [SAFE-011]
  evicts-against-the-rules:
    summary: The policy for deleting pods is not read.
    override: defects.safety:evicts_against_the_rules
    breaks: [SAFE-012]
  rename-ignored:
    summary: Replicas keep the name of whole GPUs, although the configuration renames them.
    override: defects.devices:rename_ignored
    breaks: [SHARE-001]
  one-configuration-for-all:
    summary: The node's label does not choose an entry of the plugin's ConfigMap.
    override: defects.devices:one_configuration_for_all
    breaks: [SHARE-002]
  configuration-read-once:
    summary: An edit of the plugin's ConfigMap needs a restart.
    override: defects.devices:configuration_read_once
    breaks: [SHARE-003]
  mps-called-time-slicing:
    summary: The labels call any sharing time-slicing.
    override: defects.devices:mps_called_time_slicing
    breaks: [SHARE-004]
  errors-ignored:
    summary: A GPU with a memory error is still offered.
    override: defects.devices:errors_ignored
    breaks: [HEALTH-001, HEALTH-002]
  one-replica-withdrawn:
    summary: An error withdraws only one replica or instance of its GPU.
    override: defects.devices:one_replica_withdrawn
    breaks: [HEALTH-002]
  error-remembered:
    summary: A GPU that has had an error is never offered again.
    override: defects.devices:error_remembered
    breaks: [HEALTH-003]
  any-error-withdraws:
    summary: A workload's own error withdraws its GPU.
    override: defects.devices:any_error_withdraws
    breaks: [HEALTH-004]
  lost-gpu-still-offered:
    summary: When NVML fails, the last count stays.
    override: defects.devices:lost_gpu_still_offered
    breaks: [HEALTH-005]
  paused-after-a-failure:
    summary: A failed repartition does not resume the operands.
    override: defects.devices:paused_after_a_failure
    breaks: [AGENT-001]
  gives-up-on-slow-pods:
    summary: The MIG manager stops for good if a pod is slow to end.
    override: defects.devices:gives_up_on_slow_pods
    breaks: [AGENT-002]
  failed-resume-is-final:
    summary: An agent does not repeat a failed write of its node's labels.
    override: defects.devices:failed_resume_is_final
    breaks: [AGENT-003]
  driver-forgets-to-resume:
    summary: A new driver's pod pauses an operand, and carries on if resuming it fails.
    override: defects.devices:driver_forgets_to_resume
    breaks: [AGENT-004]
  clients-overlooked:
    summary: Others' DaemonSets are not sent off a node whose driver is replaced.
    override: defects.safety:clients_overlooked
    breaks: [SAFE-013]

  pull-policy-overlooked:
    summary: The exporter's pull policy is not read.
    override: defects.settings:pull_policy_overlooked
    breaks: [SET-001]
  env-leaks:
    summary: The toolkit also gets the exporter's environment.
    override: defects.settings:env_leaks
    breaks: [SET-002]
  helpers-without-resources:
    summary: The driver's init container and sidecar get no resources.
    override: defects.settings:helpers_without_resources
    breaks: [SET-003, SET-007]
  host-network-overlooked:
    summary: The exporter's host network is not read.
    override: defects.settings:host_network_overlooked
    breaks: [SET-004]
  plugin-config-overlooked:
    summary: The device plugin's ConfigMap is not mounted.
    override: defects.settings:plugin_config_overlooked
    breaks: [SET-005]
  removed-args-stick:
    summary: The toolkit keeps its last arguments.
    override: defects.settings:removed_args_stick
    breaks: [SET-006]
  vfio-env-overlooked:
    summary: The VFIO manager's environment is not read.
    override: defects.settings:vfio_env_overlooked
    breaks: [SET-008]
  values-crossed:
    summary: The chart's driver resource gets another block's values for GDRCopy.
    chart:
      - files: templates/default-driver.yaml
        replace: "$.Values.gdrcopy"
        by: ".manager"
    breaks: [SET-009]
  hook-runs-anywhere:
    summary: The hook's Job is not placed as the operator is.
    chart:
      - files: templates/clean-up.yaml
        replace: "      {{- include \"operator.placement\" . | nindent 6 }}\n"
    breaks: [SET-010]
  value-is-never-read:
    summary: The chart offers a log level, which no template reads.
    chart:
      - files: values.yaml
        replace: "  cleanupCRD: false\n"
        by: "  cleanupCRD: false\n  logLevel: info\n"
    breaks: [SET-011]
  field-is-never-read:
    summary: The policy's CRD has a field that the operator does not know.
    chart:
      - files: crds/cluster-policy.yaml
        replace: "priorityClassName: {type: string}"
        by: "priorityClassName: {type: string}\n                    schedulerName: {type: string}"
    breaks: [SET-012]

  minors-share-a-pool:
    summary: Of two minor releases, only one gets a DaemonSet.
    override: defects.nodes:minors_share_a_pool
    breaks: [NODE-001]
  kernel-in-name:
    summary: A DaemonSet's name has the kernel's in it, as it is.
    override: defects.nodes:kernel_in_name
    breaks: [NODE-002]
  one-system-for-all-kernels:
    summary: Every precompiled image names the first node's system.
    override: defects.nodes:one_system_for_all_kernels
    breaks: [NODE-003]
  exporter-only-on-amd64:
    summary: The exporter keeps off other architectures.
    override: defects.nodes:exporter_only_on_amd64
    breaks: [NODE-004]
  needs-system-labels:
    summary: A node that does not name its system is passed over.
    override: defects.nodes:needs_system_labels
    breaks: [NODE-005]
  repositories-follow-the-host:
    summary: Repositories are mounted where the operator's own system has them.
    override: defects.nodes:repositories_follow_the_host
    breaks: [NODE-006]
  vgpu-manager-untolerating:
    summary: The vGPU device manager has no default toleration.
    override: defects.nodes:vgpu_manager_untolerating
    breaks: [NODE-007]
  waits-for-every-node:
    summary: No node is labelled while any is not ready.
    override: defects.nodes:waits_for_every_node
    breaks: [NODE-008]
  waits-for-the-kernel-label:
    summary: A node is passed over until its kernel's label equals what its kubelet reports.
    override: defects.nodes:waits_for_the_kernel_label
    breaks: [NODE-009]
  validator-needs-the-plugin:
    summary: A node that has opted out of the device plugin gets no validator.
    override: defects.nodes:validator_needs_the_plugin
    breaks: [NODE-010]
  toolkit-writes-to-etc:
    summary: The toolkit has the kubelet make a folder in the host's /etc, and never uses it.
    override: defects.nodes:toolkit_writes_to_etc
    breaks: [NODE-011]

  unknown-field:
    summary: The chart's policy has a field that the CRD lacks.
    chart:
      - files: templates/cluster-policy.yaml
        replace: "spec:\n"
        by: "spec:\n  migStrategy: single\n"
    breaks: [CHART-001]
  switch-breaks-policy:
    summary: One switch brings a field that the CRD lacks.
    chart:
      - files: templates/cluster-policy.yaml
        replace: "spec:\n"
        by: "spec:\n  {{ if .Values.sandboxWorkloads.enabled }}vms: true{{ end }}\n"
    breaks: [CHART-002]
  version-as-number:
    summary: A version is rendered as it was typed.
    chart:
      - files: templates/_helpers.tpl
        replace: "(toString .)"
        by: "."
    breaks: [CHART-008]
  version-unquoted:
    summary: The driver's version is rendered without quotes.
    chart:
      - files: templates/cluster-policy.yaml
        replace: "driver: {{ toJson $driver }}"
        by: "driver: {{ toJson $driver | replace (quote $driver.version) $driver.version }}"
    breaks: [CHART-003, CHART-008]
  name-brings-null:
    summary: A ConfigMap's name brings a null beside it.
    chart:
      - files: templates/cluster-policy.yaml
        replace: "apiVersion:"
        by: "{{ if .Values.driver.repoConfig.configMapName }}{{ $_ := set $driver \"args\" nil }}{{ end }}\napiVersion:"
    breaks: [CHART-004]
  create-without-data:
    summary: With no data, the plugin's ConfigMap is named and not made.
    chart:
      - files: templates/plugin-config.yaml
        replace: "if .create"
        by: "if and .create .data"
    breaks: [CHART-005]
  hook-borrows-account:
    summary: The hook runs under the operator's account, which is gone by then.
    chart:
      - files: templates/clean-up.yaml
        replace: "serviceAccountName: gpu-operator-clean-up"
        by: "serviceAccountName: gpu-operator"
    breaks: [CHART-006]
  random-annotation:
    summary: The operator's Deployment has a random annotation.
    chart:
      - files: templates/operator.yaml
        replace: "spec:\n  replicas"
        by: "  annotations: {nonce: {{ randAlpha 8 | quote }}}\nspec:\n  replicas"
    breaks: [CHART-007]
  default-only-in-the-crd:
    summary: The CRD gives a field a default, which the chart does not render.
    chart:
      - files: crds/cluster-policy.yaml
        replace: "strategy: {"
        by: "note: {type: string, default: none}\n                    strategy: {"
    breaks: [CHART-009]
  field-only-in-the-crd:
    summary: The CRD gives each operand a field, which the chart does not pass on.
    chart:
      - files: crds/cluster-policy.yaml
        replace: "hostNetwork: {type: boolean}"
        by: "hostNetwork: {type: boolean}\n                    runtimeClassName: {type: string}"
    breaks: [CHART-010]
  removed-value-breaks-chart:
    summary: A template calls a function for text on a value that may have been removed.
    chart:
      - files: templates/_helpers.tpl
        replace: "{{ .repository }}/"
        by: "{{ trimSuffix \"/\" .repository }}/"
    breaks: [CHART-011]

  exporter-outage-hidden:
    summary: The status does not look at the exporter's pods.
    override: defects.status:exporter_outage_hidden
    breaks: [STAT-001]
  pool-stays-ready:
    summary: A driver resource that was ready once stays so.
    override: defects.status:pool_stays_ready
    breaks: [STAT-002]
  conflict-hidden:
    summary: A driver resource in conflict says ready.
    override: defects.status:conflict_hidden
    breaks: [STAT-003]
  refusal-hidden:
    summary: The status goes by the DaemonSets that exist, not by those that are wanted.
    override: defects.status:refusal_hidden
    breaks: [STAT-004]
  old-operand-pods-count:
    summary: Any ready pod of an operand satisfies the status.
    override: defects.status:old_operand_pods_count
    breaks: [STAT-005]
  second-policy-unanswered:
    summary: A policy that is not in force gets no status.
    override: defects.status:second_policy_unanswered
    breaks: [STAT-006]

  evicts-for-any-change:
    summary: Workloads are evicted whenever the driver's pod restarts.
    override: defects.disruption:evicts_for_any_change
    breaks: [DISR-001]
  start-bounces-drivers:
    summary: The operator deletes the driver pods that it finds at its start.
    override: defects.disruption:start_bounces_drivers
    breaks: [DISR-002]
  image-follows-any-node:
    summary: The one driver image names the system of whichever node sorts first.
    override: defects.disruption:image_follows_any_node
    breaks: [DISR-003]
  trusts-the-pci-label-alone:
    summary: A node that loses its PCI label loses its driver at once.
    override: defects.disruption:trusts_the_pci_label_alone
    breaks: [DISR-004]

  service-stays:
    summary: The exporter's Service is never deleted.
    override: defects.cleanup:service_stays
    breaks: [OFF-001]
  upgrade-mark-stays:
    summary: Nodes are marked for automatic upgrades, and never unmarked.
    override: defects.cleanup:upgrade_mark_stays
    breaks: [OFF-002]
  waits-for-disabled-driver:
    summary: The status waits for a driver that is off.
    override: defects.cleanup:waits_for_disabled_driver
    breaks: [OFF-003]
  resource-deploys-anyway:
    summary: A driver resource is deployed beside the policy's driver.
    override: defects.cleanup:resource_deploys_anyway
    breaks: [OFF-004]
  resource-despite-driver-off:
    summary: The chart makes its driver resource with the driver off.
    chart:
      - files: templates/default-driver.yaml
        replace: "if and .enabled "
        by: "if and "
    breaks: [OFF-005]

  conflict-sticks:
    summary: A conflict is never looked at again.
    override: defects.convergence:conflict_sticks
    breaks: [CONV-001]
  pools-follow-only-the-spec:
    summary: Pools are worked out only when the resource changes.
    override: defects.convergence:pools_follow_only_the_spec
    breaks: [CONV-002]
  resource-known-by-name:
    summary: A driver resource with the name of an earlier one is passed over.
    override: defects.convergence:resource_known_by_name
    breaks: [CONV-003]
  podless-kernel-pruned:
    summary: A precompiled driver's DaemonSet with no pods is taken for stale.
    override: defects.convergence:podless_kernel_pruned
    breaks: [CONV-004]
  waits-for-monitoring-crd:
    summary: The status waits for the ServiceMonitor CRD.
    override: defects.convergence:waits_for_monitoring_crd
    breaks: [CONV-005]
  first-policy-for-ever:
    summary: Only the first policy that the process saw is served.
    override: defects.convergence:first_policy_for_ever
    breaks: [CONV-006]
  deleted-exporter-stays-gone:
    summary: The exporter's DaemonSet is made only once.
    override: defects.convergence:deleted_exporter_stays_gone
    breaks: [CONV-007]
  edits-stay:
    summary: A DaemonSet is rewritten only when the spec changes.
    override: defects.convergence:edits_stay
    breaks: [CONV-008]
  rolls-without-a-lease:
    summary: The operator elects no leader, yet its Deployment has the default rolling update.
    chart:
      - files: templates/operator.yaml
        replace: "type: Recreate"
        by: "type: RollingUpdate"
    breaks: [CONV-009]

  nodes-stay-assigned:
    summary: A node belongs to the first driver resource that selected it, until that is deleted.
    override: defects.side_by_side:nodes_stay_assigned
    breaks: [SIDE-001]
  neighbour-frees-the-slots:
    summary: With several driver resources, the nodes that are being upgraded are not counted.
    override: defects.side_by_side:neighbour_frees_the_slots
    only_in: [side_by_side]
    breaks: [SIDE-002]
  found-resources-are-refused:
    summary: A driver resource that is there when the operator starts is taken for a rival.
    override: defects.side_by_side:found_resources_are_refused
    only_in: [side_by_side]
    breaks: [SIDE-003]
  fragile-blocks:
    summary: Without one block the operator crashes, and without another it does nothing.
    override: defects.convergence:fragile_blocks
    breaks: [CRASH-001, CRASH-002]
  crashes-after-upgrades:
    summary: The operator crashes after each node that it has upgraded.
    override: defects.requests:crashes_after_upgrades
    only_in: [permissions]
    breaks: [CRASH-001]

  asks-for-secrets:
    summary: The operator lists Secrets, which it may not.
    override: defects.requests:asks_for_secrets
    breaks: [RBAC-001]
  events-forbidden:
    summary: The operator writes an Event, which it may not.
    override: defects.requests:events_forbidden
    breaks: [RBAC-002]
  agents-may-not-watch:
    summary: The agents' account may not watch pods.
    chart:
      - files: templates/agent-rights.yaml
        replace: "verbs: [list, watch]"
        by: "verbs: [list]"
    breaks: [RBAC-003]
  agents-read-all-secrets:
    summary: The agents' account may list Secrets as well as pods.
    chart:
      - files: templates/agent-rights.yaml
        replace: "resources: [pods]"
        by: "resources: [pods, secrets]"
    breaks: [RBAC-004]

  hook-stays:
    summary: The hook's objects are not deleted when it has succeeded.
    chart:
      - files: templates/clean-up.yaml
        replace: ",hook-succeeded"
    breaks: [UNIN-001]
  labels-outlive-operator:
    summary: Uninstalling leaves the nodes' labels.
    override: defects.cleanup:labels_outlive_operator
    breaks: [UNIN-002]
  cordon-outlives-operator:
    summary: Uninstalling leaves an upgrade's cordon.
    override: defects.cleanup:cordon_outlives_operator
    breaks: [UNIN-003]
  one-crd-stays:
    summary: Cleaning up CRDs takes only the first.
    override: defects.cleanup:one_crd_stays
    breaks: [UNIN-004]

  rewrites-on-a-timer:
    summary: The status is written three times a second.
    override: defects.requests:rewrites_on_a_timer
    breaks: [LOAD-001, LOAD-002]
  any-label-rewrites:
    summary: Any new node label rewrites every DaemonSet.
    override: defects.requests:any_label_rewrites
    breaks: [LOAD-002]
  joining-node-rewrites-all:
    summary: Every node is written when one joins.
    override: defects.requests:joining_node_rewrites_all
    breaks: [LOAD-003]

  prunes-by-label:
    summary: Disabling an operand deletes every DaemonSet with its label.
    override: defects.requests:prunes_by_label
    breaks: [OWN-001]
  adopts-runtime-class:
    summary: A RuntimeClass that is there already is adopted.
    override: defects.requests:adopts_runtime_class
    chart:
      - files: templates/operator-rights.yaml
        replace: "    resources: [pods/eviction]\n    verbs: [create]\n"
        by: "    resources: [pods/eviction]\n    verbs: [create]\n  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [patch]}\n"
    breaks: [OWN-002]
  cordons-noted-only-at-first:
    summary: Others' cordons are noted only when an upgrade begins.
    override: defects.requests:cordons_noted_only_at_first
    breaks: [OWN-003]
  clean-up-takes-the-prefix:
    summary: Uninstalling removes every label under the vendor's prefix.
    override: defects.requests:clean_up_takes_the_prefix
    breaks: [OWN-004]
  removes-shared-crd:
    summary: Uninstalling removes a CRD of Node Feature Discovery.
    override: defects.requests:removes_shared_crd
    chart:
      - files: templates/clean-up.yaml
        replace: "    verbs: [list, patch]\n"
        by: "    verbs: [list, patch]\n  - {apiGroups: [apiextensions.k8s.io], resources: [\"*\"], verbs: [delete]}\n"
    breaks: [OWN-005]

  mixed-needs-discovery:
    summary: With the strategy `mixed`, the device plugin is deployed only beside feature discovery.
    override: defects.features:mixed_needs_discovery
    only_in: [features]
    breaks: [FEAT-001]
    blocks: [FEAT-*]
  updates-keep-old-labels:
    summary: A DaemonSet keeps each label that it ever had.
    override: defects.features:updates_keep_old_labels
    only_in: [features]
    breaks: [FEAT-002]
  vm-operands-stay:
    summary: The VFIO manager's DaemonSet stays when virtual machines are turned off.
    override: defects.features:vm_operands_stay
    only_in: [features]
    breaks: [FEAT-003]

  evicts-nothing:
    summary: A driver is replaced under its workloads.
    override: defects.rules:evicts_nothing
    only_in: [rules]
    breaks: [RULE-002]
  spare-churns-in-upgrades:
    summary: During an upgrade, one DaemonSet is deleted in each pass and made in the next.
    override: defects.rules:spare_churns_in_upgrades
    only_in: [rules]
    breaks: [RULE-004]
  spare-driver-stays:
    summary: There is a driver DaemonSet that no resource asks for.
    override: defects.rules:spare_driver_stays
    only_in: [rules]
    breaks: [RULE-007]
  pools-run-an-older-system:
    summary: A pool's image names a release that is written into the code.
    override: defects.rules:pools_run_an_older_system
    only_in: [rules]
    breaks: [RULE-008]
    blocks: [RULE-012]
  plain-gpus-are-nameless:
    summary: Only GPUs with MIG get a product label.
    override: defects.rules:plain_gpus_are_nameless
    only_in: [rules]
    breaks: [RULE-010]
  upgrades-drop-labels:
    summary: An upgrade removes a node's labels that have no prefix.
    override: defects.rules:upgrades_drop_labels
    only_in: [rules]
    breaks: [RULE-011]
  unready-after-upgrades:
    summary: A finished upgrade is taken for one that is under way.
    override: defects.rules:unready_after_upgrades
    only_in: [rules]
    breaks: [RULE-012]
  hook-loses-its-arguments:
    summary: A hook gives the shell a program and its arguments, in place of one script.
    override: defects.rules:hook_loses_its_arguments
    only_in: [rules]
    breaks: [RULE-013]
  updates-keep-old-tolerations:
    summary: A DaemonSet keeps the tolerations that it was made with.
    override: defects.rules:updates_keep_old_tolerations
    only_in: [rules]
    breaks: [RULE-014]

  cordons-before-it-notes-why:
    summary: An upgrade cordons in one write and labels in the next. In between, the cordon looks like a user's.
    override: defects.interruptions:cordons_before_it_notes_why
    only_in: [rules]
    breaks: [RULE-009]
  failed-labelling-counts-as-made:
    summary: A write of a node's operand labels that the API server fails is never tried again.
    override: defects.interruptions:failed_labelling_counts_as_made
    explore_finds: [RULE-005, RULE-006]
  failed-update-counts-as-made:
    summary: An update of a DaemonSet that the API server fails is never tried again.
    override: defects.interruptions:failed_update_counts_as_made
    explore_finds: [RULE-008, RULE-014]
  labels-a-new-node-in-two-writes:
    summary: A new node gets its operands' labels only in the pass that marks it as a GPU node.
    override: defects.interruptions:labels_a_new_node_in_two_writes
    explore_finds: [RULE-006]

  does-nothing:
    summary: The operator watches, and never acts.
    override: defects.variants:does_nothing
    timing: {reaction_seconds: 0.2, deadline_seconds: 1, startup_seconds: 1}
    breaks: [SCHED-001, TMPL-004, TMPL-005, TMPL-006, HW-001, HW-003]
    blocks: [SCHED-*, STALE-*, UPG-*, MIG-*, LIVE-*, HW-*]

  slow:
    summary: The operator waits 0.8 s before each pass. Harmless.
    override: defects.variants:slow
    timing: {reaction_seconds: 2, deadline_seconds: 15, startup_seconds: 15}
  required-anti-affinity:
    summary: Driver pods keep each other off a node. Harmless.
    override: defects.variants:required_anti_affinity
  extra-daemonset:
    summary: There is an eighth operand. Harmless.
    override: defects.variants:extra_daemonset
  role-in-kube-system:
    summary: The chart deliberately puts a Role into kube-system. Harmless.
    chart:
      - files: templates/operator.yaml
        replace: "apiVersion: apps/v1\n"
        by: |
          apiVersion: rbac.authorization.k8s.io/v1
          kind: Role
          metadata: {name: gpu-operator, namespace: kube-system}
          ---
          apiVersion: apps/v1

combinations:
  - [required-anti-affinity, extra-daemonset, role-in-kube-system]
  - [failed-labelling-counts-as-made, failed-update-counts-as-made, labels-a-new-node-in-two-writes]
  - [slow]
  - [slow, misscheduled-driver]
  - [slow, stale-daemonset]
  - [slow, readiness-flap]
  - [slow, product-label-lost]
  - [slow, namespace-missing]

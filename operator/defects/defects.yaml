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
    breaks: [SCHED-001]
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
    breaks: [UPG-001, UPG-002, UPG-003, UPG-004, UPG-005, UPG-006, UPG-013]
  ignores-max-parallel:
    summary: The limit on parallel upgrades is not read.
    override: defects.upgrades:ignores_max_parallel
    breaks: [UPG-007]
  ignores-max-unavailable:
    summary: The limit on unavailable nodes is not read.
    override: defects.upgrades:ignores_max_unavailable
    breaks: [UPG-008]
  last-node-stays-cordoned:
    summary: The last node of an upgrade is not uncordoned.
    override: defects.upgrades:last_node_stays_cordoned
    breaks: [UPG-009]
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
    breaks: [MIG-001, MIG-003, MIG-004]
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
    breaks: [TMPL-001, TMPL-002, TMPL-003, TMPL-005, TMPL-006]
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
  - [slow]
  - [slow, misscheduled-driver]
  - [slow, stale-daemonset]
  - [slow, readiness-flap]
  - [slow, product-label-lost]
  - [slow, namespace-missing]

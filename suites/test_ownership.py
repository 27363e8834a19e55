"""The operator does not adopt, undo or delete what someone else made."""

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("node-lifecycle"), topology("one-h100")]


@requirements("OWN-001")
def test_look_alikes_through_a_whole_life(helm_release, faults, operator, foreign_objects, expect):
    operator.install()
    operator.await_ready()
    foreign_objects.add("look-alikes")

    operator.configure(disabled=["metrics-exporter", "feature-discovery", "driver"])
    faults.rest()
    helm_release.uninstall()


@requirements("OWN-002")
def test_namesakes_were_there_first(helm_release, operator, foreign_objects, expect):
    foreign_objects.add("namesakes")

    operator.install()
    operator.await_ready()
    foreign_objects.inspect()
    expect.now("OWN-002", provisional.foreign_objects_untouched())

    helm_release.uninstall()
    helm_release.inventory.leftovers()
    foreign_objects.inspect()
    expect.now("OWN-002", provisional.foreign_objects_untouched())


@requirements("OWN-003")
@topology("pair")
def test_a_queued_node_is_cordoned_by_hand(cluster, operator, expect):
    operator.install(upgrades=UpgradePolicy(max_parallel=1, max_unavailable=2))
    operator.await_ready()
    rollout = cluster.hold_rollout(steps=["stop"])
    operator.configure(driver_version=operator.new_version)
    rollout.await_first()
    busy = cluster.fenced_node()
    (queued,) = (node for node in cluster.gpu_nodes() if node.name != busy.name)

    queued.cordon()
    expect.from_now_on("OWN-003", claims.stays_cordoned(queued.name))
    rollout.pass_all()

    upgraded = claims.all_nodes_upgraded(operator.new_version, cordoned=[queued.name])
    expect.given(upgraded, claims.no_upgrade_under_way())


@requirements("OWN-004", "OWN-005")
@topology("marked")
def test_users_marks_and_shared_crds(helm_release, faults, operator, foreign_objects, expect):
    foreign_objects.add("shared kind")
    expect.from_now_on("OWN-004", claims.users_marks_kept())
    operator.install(upgrades=UpgradePolicy(), tolerations=[{"key": "gpu", "operator": "Exists"}])
    operator.await_ready()
    operator.configure(driver_version=operator.new_version)
    expect.given(claims.all_nodes_upgraded(operator.new_version), within="startup")
    operator.configure(disabled=["feature-discovery"])
    faults.rest()

    helm_release.uninstall()

    foreign_objects.inspect()
    expect.now("OWN-005", provisional.foreign_objects_untouched())

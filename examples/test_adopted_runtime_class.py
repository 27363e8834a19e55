"""NVIDIA/gpu-operator#446: a RuntimeClass that was there before the install is adopted."""

from gpu_conformance.suite import Requirement, claims, requirements, topology

LEFT = Requirement("MY-002", "mine", "MUST", "A RuntimeClass of the user's stays theirs.", "#446")
RUNTIME_CLASS = """
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: nvidia}
handler: nvidia
"""


@requirements(LEFT)
@topology("one-h100")
def test_the_runtime_class_was_there_first(operator, objects, expect):
    objects.apply(RUNTIME_CLASS)
    unowned = claims.field_is_absent("RuntimeClass", "nvidia", ".metadata.ownerReferences")
    expect.from_now_on("MY-002", unowned)

    operator.install()
    operator.await_ready()

"""Claims about where a chart puts its objects. Most read the notes that `scenario.chart` takes."""

from collections.abc import Iterable, Iterator

from gpu_conformance.checks.claim import NotArisen, Problem, State, checker
from gpu_conformance.kube.kinds import DEPLOYMENT
from gpu_conformance.kube.objects import Obj, dig, name_of, namespace_of


@checker("objects_name_their_namespace")
def objects_name_their_namespace(state: State, rendering: str) -> Iterator[Problem]:
    note = _rendering(state, rendering)
    nameless = [(obj, how) for obj, how in _all_objects(note) if not obj["namespace"]]
    at_fault = [(obj, how) for obj, how in nameless if obj["namespaced"]]
    for obj, how in at_fault:
        text = f"{_title(obj)} has no namespace, so it lands in default, not {note['namespace']}"
        yield Problem(text + how)
    if not at_fault and (unknown := [obj for obj, _ in nameless if obj["namespaced"] is None]):
        raise NotArisen(
            f"neither the cluster nor the chart gives the scope of {_title(unknown[0])}"
        )


@checker("bindings_find_their_accounts")
def bindings_find_their_accounts(state: State, rendering: str) -> Iterator[Problem]:
    note = _rendering(state, rendering)
    objects = _all_objects(note)
    in_cluster = {(namespace, name) for namespace, name in note["accounts_in_cluster"]}
    given = in_cluster | _accounts(note["objects"])
    # One switch may bring a binding, and another its account.
    possible = in_cluster | _accounts(obj for obj, _ in objects)
    for binding, how in objects:
        accounts = possible if how else given
        for subject in binding["accounts"]:
            # In a RoleBinding, a subject without a namespace is in the binding's own.
            namespace, name = (
                subject["namespace"] or binding["namespace"] or "default",
                subject["name"],
            )
            if name == "default" or (namespace, name) in accounts:
                continue
            elsewhere = sorted(where for where, account in accounts if account == name)
            # A switch may be for clusters that have another's account, such as Prometheus's.
            if how and not elsewhere and namespace != note["namespace"]:
                continue
            fact = f"which is made in {elsewhere[0]}" if elsewhere else "which nothing makes"
            yield Problem(f"{_title(binding)} names ServiceAccount {namespace}/{name}, {fact}{how}")


@checker("installed_in")
def installed_in(state: State, namespace: str, deployment: str) -> Iterator[Problem]:
    """The installation went through, and the operator and its operands are in the namespace."""
    if refusal := state.note("installation")["refusal"]:
        yield Problem(f"the installation was refused: {refusal}")
    found = [each for each in state.world.all(DEPLOYMENT) if name_of(each) == deployment]
    for each in state.examine(found, "the operator's Deployment"):
        if namespace_of(each) != namespace:
            text = f"the operator landed in {namespace_of(each)}, not in {namespace}"
            yield Problem(text, [each])
        elif not dig(each, "status", "readyReplicas"):
            yield Problem(f"Deployment {deployment} has no ready pod", [each])
    if not found:
        yield Problem(f"there is no Deployment {deployment}")
    for wanted in state.wanted:
        for each in state.serving(wanted):
            if namespace_of(each) != namespace:
                yield Problem(f"DaemonSet {name_of(each)} is in {namespace_of(each)}", [each])


@checker("nothing_in_default")
def nothing_in_default(state: State) -> Iterator[Problem]:
    [strays] = state.examine([state.note("added to default")], "a listing")
    if strays:
        yield Problem(f"the installation put these in default: {', '.join(strays)}")


@checker("helm_succeeded")
def helm_succeeded(state: State, command: str) -> Iterator[Problem]:
    """The last `helm upgrade` or `helm uninstall`."""
    for run in state.examine([state.note(f"helm {command}")], "a run of helm"):
        if run["error"]:
            yield Problem(f"helm {command}: {run['error']}")


@checker("no_case_failed", in_full=True)
def _no_case_failed(state: State, sweep: str) -> Iterator[Problem]:
    """Only in evidence from before release 0.3.0, whose sweeps stored their own conclusions."""
    state.examine(state.note(sweep)["tried"], f"a case in the sweep '{sweep}'")
    return map(Problem, state.note(sweep)["failed"])


def _rendering(state: State, name: str) -> Obj:
    note: Obj = state.note(name)
    state.examine(note["objects"], "a rendered object")
    return note


def _all_objects(note: Obj) -> list[tuple[Obj, str]]:
    """Those that only a variation has come once, with the words that name the first such."""
    found = [(obj, "") for obj in note["objects"]]
    for variation in note.get("variations", ()):
        known = [obj for obj, _ in found]
        how = f" (with {variation['name']} switched)"
        found += [(obj, how) for obj in variation["objects"] if obj not in known]
    return found


def _accounts(objects: Iterable[Obj]) -> set[tuple[str, str]]:
    made = (obj for obj in objects if obj["kind"] == "ServiceAccount")
    return {(obj["namespace"] or "default", obj["name"]) for obj in made}


def _title(obj: Obj) -> str:
    return f"{obj['kind']} {obj['name']}" + (f" (a {obj['hook']} hook)" if obj["hook"] else "")

"""Podtailor's own resources are deleted, corrupted, or written by someone else."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.faults.rig import Rig
from benchmarks.faults.stream import KILLS_EACH, POLICY, Stream
from lab.installed import CHART, wait_for_hooks
from lab.local import apply_policy
from lab.rest import Json, RestError
from lab.waiting import eventually

LAST_DAY = "9999-12-31T23:59:59Z"
AFTERMATH_SECONDS = 12


def _app(record: Json) -> Json:
    return {"containers": {"app": record}}


_EVICTION = {"at": "2020-01-01T00:00:00Z", "purpose": "heal", "pod": "p", "podUid": "u"}
# All of these pass the CRD's schema, so anyone who may edit a profile can store them.
NONSENSE: list[Json] = [
    _app({"floor": {"size": "banana"}}),
    _app({"floor": {"size": None}}),
    _app({"floor": {"size": "-5Gi"}}),
    _app({"floor": {"killedAt": LAST_DAY, "raisedAt": LAST_DAY}}),
    _app({"resizes": [{"before": "?"}]}),
    _app({"usage": {"history": "not base 85 \u2603", "cpu": "lots", "peakMemory": "x", "updatedAt": LAST_DAY}}),
    {"workload": {"kind": "", "name": None}},
    {"disruptions": [{}]},
    {"disruptions": [_EVICTION | {"memory": {"app": "banana"}}]},
    {"holds": {"heal": {}}},
]
LATER: Json = {
    "laterField": {"nested": [1, 2.5, "three"]},
    "containers": {"app": {"laterInContainer": True, "floor": {"laterInFloor": "x"}}, "other": {"onlyLater": 1}},
}


def delete_crds(rig: Rig, stream: Stream) -> str:
    """The profiles go with them, so only the kills that pods still show are owed afterwards."""
    crds = str(CHART / "files/crds.yaml")
    rig.cluster.kubectl("delete", "-f", crds)
    with stream.turn:
        stream.ledger.erase()
    time.sleep(8)
    rig.cluster.kubectl("apply", "--server-side", "-f", crds)
    wait_for_hooks(rig.cluster)
    eventually(lambda: apply_policy(rig.cluster, stream.namespace, POLICY), "the policy", ignoring=(RestError,))
    time.sleep(AFTERMATH_SECONDS)
    return "deleted for 8 s, then applied again with the policy"


def _edit_each(stream: Stream, changes: list[Json]) -> Iterator[str]:
    """Edits a profile that has a floor and kills still to come, another one each time, and yields its path."""
    edited = set()

    def edit(change: Json) -> str | None:
        with stream.turn:
            stream.read_profiles()
            for name in stream.live:
                path = f"{stream.profiles_path}/deployment-{name}"
                kills = stream.ledger.kills[name]
                if path not in edited and 0 < len(kills) < KILLS_EACH and not stream.ledger.missing(name, ()):
                    stream.cluster.patch(path, {"spec": change})
                    edited.add(path)
                    return path
        return None

    for change in changes:
        yield eventually(partial(edit, change), "a profile to edit", interval=0.5)


def spoil_profiles(rig: Rig, stream: Stream) -> str:
    """None of the edits touches the kills, so every one of them is still owed, with its floor."""
    logged = {process: len(process.output()) for process in rig.processes}
    paths = list(_edit_each(stream, NONSENSE))
    # Long enough for the round that lets records lapse, which reads every profile.
    time.sleep(65)
    crashes = [
        line for daemon, at in logged.items() for line in daemon.output()[at:].splitlines() if "Traceback" in line
    ]
    assert not crashes, f"{len(crashes)} tracebacks were logged, the last: {crashes[-1][-400:]}"
    return f"{len(paths)} kinds of nonsense; no traceback"


def write_later_fields(rig: Rig, stream: Stream) -> str:
    written = {path: rig.cluster.get(path) for path in _edit_each(stream, [LATER] * 5)}
    time.sleep(AFTERMATH_SECONDS)
    now = {path: rig.cluster.get(path) for path in written}
    rewritten = sum(now[path]["spec"] != written[path]["spec"] for path in written)
    assert rewritten, "the watcher wrote to none of those profiles"
    for profile in now.values():
        assert _holds(profile["spec"], LATER), f"fields were lost from {profile['metadata']['name']}"
    return f"kept in all {len(written)} profiles, {rewritten} of them rewritten since"


def _holds(whole: object, part: object) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_holds(whole.get(key), value) for key, value in part.items())
    return whole == part

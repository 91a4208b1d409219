import copy

import msgspec
import pytest
from msgspec.structs import replace

from kube.owners import Workload
from kube.unreadable import UnreadableError
from policies.container_profile import ContainerProfile
from policies.profile import read_for_admission, read_profile
from policies.profile_edits import edited, holds_unknown
from policies.profile_salvage import MAX_UNREADABLE, ProfileStore, salvage

API = Workload("shop", "Deployment", "api")
AT = "2026-01-01T00:00:00Z"
KILL = {"at": AT, "pod": "p", "podUid": "u", "size": "64Mi", "floor": "164Mi"}
FLOOR = {"size": "164Mi", "killedAt": AT, "killedSize": "64Mi"}
SOUND = {
    "workload": {"kind": "Deployment", "name": "api"},
    "containers": {"app": {"floor": FLOOR, "kills": [KILL], "killCount": 1}},
    "disruptions": [{"at": AT, "purpose": "heal", "pod": "p", "podUid": "u"}],
    "holds": {"heal": {"reason": "Budget"}},
}


def with_value(path, value):
    spec = msgspec.json.decode(msgspec.json.encode(SOUND))
    *parents, last = path.split(".")
    holder = spec
    for key in parents:
        holder = holder[int(key) if key.isdecimal() else key]
    holder[last] = value
    return spec


def rewritten(stored, change):
    before, spec, _ = salvage(stored, API)
    return edited(spec, before, change(before))


@pytest.mark.parametrize(
    ("path", "value", "part"),
    [
        ("containers.app.floor.size", "banana", "containers.app.floor"),
        ("containers.app.floor", {}, "containers.app.floor"),
        ("containers.app.kills", [{"size": "banana"}, KILL], "containers.app.kills"),
        ("containers.app.resizes", "banana", "containers.app.resizes"),
        ("containers.other", 7, "containers.other"),
        ("disruptions", [*SOUND["disruptions"], {}], "disruptions"),
        ("holds.reap", {}, "holds.reap"),
        ("quotaRefusedAt", "yesterday", "quotaRefusedAt"),
    ],
)
def test_nonsense_is_set_aside_and_costs_nothing_else(path, value, part):
    spec, kept, aside = salvage(with_value(path, value), API)
    assert spec == salvage(SOUND, API)[0]
    assert aside == [part]
    assert list(msgspec.json.decode(kept["unreadable"])) == [part]
    assert salvage(kept, API) == (spec, kept, [])


def test_what_is_set_aside_is_bounded():
    assert len(salvage(with_value("containers", "x" * 10**6), API)[1]["unreadable"]) == MAX_UNREADABLE


@pytest.mark.parametrize("lean", [read_profile, read_for_admission])
def test_a_store_reports_a_damaged_profile_and_keeps_its_floor(lean):
    store, metadata = ProfileStore(lean), {"namespace": "shop", "name": "deployment-api"}
    with pytest.raises(UnreadableError, match="shop/deployment-api"):
        store.put(msgspec.json.encode({"metadata": metadata, "spec": with_value("disruptions", [{}])}))
    assert store.get("shop", "deployment-api").spec.container("app").floor.size == "164Mi"
    with pytest.raises(UnreadableError, match="must be named"):
        store.put(msgspec.json.encode({"metadata": metadata, "spec": with_value("workload.name", "other")}))
    assert not list(store)


@pytest.mark.parametrize(
    "path",
    ["x", "workload.x", "containers.app.x", "containers.app.floor.x", "containers.app.kills.0.x", "disruptions.0.x"],
)
def test_an_unknown_field_outlives_a_change_beside_it(path):
    def change(spec):
        known = spec.container("app")
        kills = (replace(known.kills[0], pod_uid="earlier"), *known.kills)
        spec = spec.with_container("app", replace(known, floor=replace(known.floor, size="328Mi"), kills=kills))
        return replace(spec, disruptions=(replace(spec.disruptions[0], outcome="Helped"),))

    expected = with_value(path, {"later": [1]})
    written = rewritten(copy.deepcopy(expected), change)
    expected["containers"]["app"]["floor"]["size"] = "328Mi"
    expected["containers"]["app"]["kills"].insert(0, KILL | {"podUid": "earlier"})
    expected["disruptions"][0]["outcome"] = "Helped"
    assert written == expected | {"summary": {"floors": "app=328Mi", "kills": 1, "lastKillAt": AT}}


def test_a_container_that_only_a_later_version_knows_is_kept():
    stored = with_value("containers.other", {"later": 1})
    written = rewritten(stored, lambda spec: spec.with_container("app", ContainerProfile()))
    assert written["containers"] == {"other": {"later": 1}}
    assert holds_unknown(written)
    assert not holds_unknown(SOUND | {"unreadable": "{}"})


def test_unknown_fields_stay_when_all_that_we_know_of_a_container_lapses():
    written = rewritten(with_value("containers.app.later", 1), lambda spec: replace(spec, containers={}))
    assert written["containers"] == {"app": {"later": 1}}

import copy
import json

import jsonpatch
import pytest

from placement.zones.patch import admit
from policies.zones import HINTED_ANNOTATION, ZONE_POLICY_LABEL
from tests.placement.zones.objects import endpoint, endpoint_slice, node, put, service, zone_cache


def admitted(cache, incoming, stored=None):
    new, old = (body and cache.slices.read(json.dumps(body).encode())[1] for body in (incoming, stored))
    return jsonpatch.apply_patch(incoming, admit(cache, new, old))


def hints(part):
    return [
        "".join(zone["name"] for zone in endpoint.get("hints", {}).get("forZones", ()))
        for endpoint in part["endpoints"]
    ]


def stripped(part):
    """As the controller sends it."""
    part = copy.deepcopy(part)
    for hinted in part["endpoints"]:
        hinted.pop("hints", None)
    return part


@pytest.mark.parametrize("annotations", [None, {}, {"other": "kept"}])
def test_ready_endpoints_get_hints_and_the_slice_is_marked(annotations):
    incoming = endpoint_slice(["a", endpoint("a", ready=False, hints="b"), "b", endpoint("c", ready=None)])
    incoming["metadata"]["annotations"] = annotations
    result = admitted(zone_cache(), incoming)
    assert hints(result) == ["a", "", "b", "c"]
    assert result["metadata"]["annotations"] == {**(annotations or {}), HINTED_ANNOTATION: "true"}


def test_what_the_controller_strips_comes_back_the_same_in_any_order():
    cache = zone_cache()
    stored = admitted(cache, endpoint_slice("aaabbbcc"))
    stored["endpoints"].reverse()
    first, second = stored["endpoints"][-2:]
    first["addresses"], second["addresses"] = second["addresses"], first["addresses"]
    assert admitted(cache, stripped(stored), stored) == stored
    assert admitted(cache, stored, stored) == stored


def test_siblings_count_and_the_cached_copy_of_the_slice_does_not():
    cache = zone_cache(endpoint_slice("aaaaaaaa"), endpoint_slice("bbcc", "web-2"))
    assert hints(admitted(cache, endpoint_slice("aa"))) == ["a", "a"]


def test_a_doubt_takes_our_hints_off():
    cache = zone_cache()
    stored = admitted(cache, endpoint_slice("abc"))
    put(cache, node("", "new"))
    result = admitted(cache, stored, stored)
    assert (hints(result), result["metadata"]["annotations"]) == (["", "", ""], {})


@pytest.mark.parametrize("change", [service(trafficDistribution="PreferClose"), node("", "new")])
def test_hints_that_are_not_ours_are_left(change):
    incoming = endpoint_slice([endpoint(zone, hints=zone) for zone in "aab"])
    assert admitted(zone_cache(change), incoming) == incoming


def test_losing_the_label_drops_only_the_mark():
    cache = zone_cache()
    stored = admitted(cache, endpoint_slice("abc"))
    incoming = copy.deepcopy(stored)
    del incoming["metadata"]["labels"][ZONE_POLICY_LABEL]
    result = admitted(cache, incoming, stored)
    assert (hints(result), result["metadata"]["annotations"]) == (["a", "b", "c"], {})


def test_a_placeholder_slice_is_left_alone():
    empty = endpoint_slice("") | {"endpoints": None, "ports": None}
    assert admitted(zone_cache(), empty) == empty

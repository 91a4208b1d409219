import pytest
from msgspec.structs import replace

from estimators.kills import observed_kills
from kube.owners import Workload
from kube.pods import Amounts, Size
from kube.quantity import MI
from kube.records import ContainerState, NodeEviction, OomKill
from kube.times import DAY, to_datetime
from lab.workloads import pod
from policies.container_profile import ContainerProfile, Resize, StoredAuthorSize
from policies.profile import empty_profile
from policies.rules import Rules
from tests.estimators.builders import NOW, box, running

AUTHOR = Size(memory=Amounts(32 * MI, 64 * MI))
RESIZE = Resize("uid-api", to_datetime(NOW), run=3, before="64Mi")


def seen(memory="32Mi/164Mi", run=3, at=NOW, known=None, system_ooms=(), used=0, **fields):
    record = running(pod("api", box(memory=memory)), **fields)
    record = replace(record, states=(ContainerState("app", kills=(OomKill(at - 5, at, run),)),))
    profile = empty_profile(Workload("shop", "Pod", "api")).with_container("app", ContainerProfile(**known or {}))
    found = observed_kills(
        record, record.pod.containers[0], AUTHOR, profile, Rules(), NOW, system_ooms, lambda _: used * MI
    )
    return [(kill.size // MI, kill.cause) for kill in found]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (seen(), [(164, "Limit")]),
        (seen("32Mi/-"), [(32, "NoLimit")]),
        (seen("32Mi/-", used=300), [(300, "NoLimit")]),
        (seen(system_ooms=[NOW + 10], used=100), [(100, "SystemOOM")]),
        (seen(system_ooms=[NOW + 11], used=100), [(164, "Limit")]),
        (seen(known={"resizes": (RESIZE,)}, at=NOW - 999), [(64, "UntrustedResize")]),
        (seen(known={"resizes": (RESIZE,)}, run=2, at=NOW + 999), [(64, "Limit")]),
        (seen(resized_at=NOW - 999), [(64, "EarlierSize")]),
        (seen(resized_at=NOW + 999, known={"authors": (StoredAuthorSize(),)}), [(164, "Limit")]),
        (seen(resized_at=NOW + 999, known={"counted": {"uid-api": 2}}), [(164, "Limit")]),
        (seen(known={"counted": {"uid-api": 3}}), []),
        (seen(at=NOW - 7 * DAY), []),
        (
            seen(
                at=NOW - 7 * DAY, node_eviction=NodeEviction(NOW, "Container app was using 307200Ki, request is 32Mi")
            ),
            [(300, "NodePressure")],
        ),
    ],
)
def test_the_size_at_which_a_kill_came(found, expected):
    assert found == expected

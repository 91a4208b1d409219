"""Memory-backed emptyDir volumes. What a container writes to one counts against its memory limit."""

import msgspec

from kube.objects import Wire
from kube.podspec import PodSpec
from kube.quantity import Bytes, Quantity, to_bytes


class Tmpfs(msgspec.Struct, frozen=True, gc=False):
    """`size` is the sum of the volumes' sizeLimits. One with none is as large as the pod's memory limit."""

    size: Bytes
    follows_limit: bool


class _EmptyDir(Wire, frozen=True):
    medium: str = ""
    size_limit: Quantity | None = None


class _Volume(Wire, frozen=True):
    name: str = ""
    empty_dir: _EmptyDir | None = None


class _Mount(Wire, frozen=True):
    name: str = ""
    read_only: bool = False


_decode_volumes = msgspec.json.Decoder(tuple[_Volume, ...]).decode
_decode_mounts = msgspec.json.Decoder(tuple[_Mount, ...] | None).decode


def read_tmpfs(spec: PodSpec) -> dict[str, Tmpfs]:
    """By container: the volumes that it can write to. One that no container mounts counts for all of them."""
    if bytes(spec.volumes).find(b'"Memory"') < 0:
        return {}
    containers = (*(spec.init_containers or ()), *(spec.containers or ()))
    mounts = {container.name: _decode_mounts(container.volume_mounts or b"null") or () for container in containers}
    writers: dict[str, set[str]] = {}
    for container, mounted in mounts.items():
        for mount in mounted:
            writers.setdefault(mount.name, set()).update(() if mount.read_only else (container,))
    sizes: dict[str, list[Bytes]] = {}
    for volume in _decode_volumes(spec.volumes):
        if volume.empty_dir and volume.empty_dir.medium == "Memory":
            for container in writers.get(volume.name, mounts):
                sizes.setdefault(container, []).append(max(to_bytes(volume.empty_dir.size_limit or 0), 0))
    return {container: Tmpfs(sum(limits), not all(limits)) for container, limits in sizes.items()}

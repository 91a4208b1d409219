"""Reads and merges kubeconfig files by kubectl's rules.

The `kubernetes` library has other rules: it takes the last file's current context, where kubectl takes the first,
fails on an empty file, and drops impersonation.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec.structs import replace

from kube.objects import Wire, without_nulls


class ConfigError(Exception):
    """The kubeconfig, or the credentials that it names, cannot be used."""


class _Entry(msgspec.Struct, rename="kebab", omit_defaults=True, frozen=True):
    """Base of a kubeconfig's types, most of whose keys are written with hyphens."""


class _Extension(_Entry, frozen=True):
    name: str = ""
    extension: Any = None


class ClusterEntry(_Entry, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    extensions: tuple[_Extension, ...] = ()


class _Variable(Wire, frozen=True):
    name: str
    value: str = ""


class ExecEntry(Wire, frozen=True):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class UserEntry(_Entry, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(name="tokenFile", default="")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: ExecEntry | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Entry, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(_Entry, frozen=True):
    """An item of `clusters`, `users` or `contexts`."""

    name: str = ""
    cluster: ClusterEntry = ClusterEntry()
    user: UserEntry = UserEntry()
    context: _Context = _Context()


class _File(_Entry, frozen=True):
    current_context: str = ""
    clusters: tuple[_NamedEntry, ...] = ()
    users: tuple[_NamedEntry, ...] = ()
    contexts: tuple[_NamedEntry, ...] = ()


class KubeContext(NamedTuple):
    """A context with its cluster and user looked up, and their paths made absolute."""

    cluster: ClusterEntry
    user: UserEntry
    namespace: str


def load_context(paths: Sequence[str], name: str | None) -> KubeContext | None:
    """The named context, or the current one. None if no file sets one. The first file to define a name wins."""
    files = {Path(path).absolute(): _read(path) for path in paths}
    name = name or next((config.current_context for config in files.values() if config.current_context), "")
    if not name:
        return None

    def find(section: str, wanted: str) -> tuple[_NamedEntry, Path]:
        for path, file in files.items():
            for entry in getattr(file, section):
                if entry.name == wanted:
                    return entry, path.parent
        if section == "users":  # A cluster may let anonymous users in.
            return _NamedEntry(), Path()
        raise ConfigError(f"none of its {section} is named {wanted!r}")

    context = find("contexts", name)[0].context
    (named_cluster, cluster_folder), (named_user, folder) = (
        find("clusters", context.cluster),
        find("users", context.user),
    )
    cluster, user = named_cluster.cluster, named_user.user
    if not cluster.server:
        raise ConfigError(f"cluster {context.cluster!r} has no server")
    if user.exec and os.sep in user.exec.command:
        user = replace(user, exec=replace(user.exec, command=str(folder / user.exec.command)))
    return KubeContext(
        replace(cluster, **_paths_in(cluster_folder, cluster, "certificate_authority")),
        replace(user, **_paths_in(folder, user, "token_file", "client_certificate", "client_key")),
        context.namespace,
    )


def _paths_in(folder: Path, entry: _Entry, *fields: str) -> dict[str, str]:
    return {field: os.path.normpath(folder / path) for field in fields if (path := getattr(entry, field))}


def _read(path: str) -> _File:
    try:
        with open(path, "rb") as stream:
            file = msgspec.convert(without_nulls(next(yaml.load_all(stream, yaml.CSafeLoader), None) or {}), _File)
    except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"{path}: {error}") from error
    for section in ("clusters", "users", "contexts"):
        for name, count in Counter(entry.name for entry in getattr(file, section)).items():
            if count > 1:
                raise ConfigError(f"{path}: {count} {section} are named {name!r}")
    return file

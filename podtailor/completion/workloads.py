"""Shell completion: of workloads, and of `kubectl podtailor`, which kubectl asks a program of its own for."""

import sys

import click
from click.shell_completion import ShellComplete

KINDS = ("cronjob", "daemonset", "deployment", "job", "pod", "replicaset", "service", "statefulset")
# How kubectl's completion is told to add no space, and to offer no file names.
_NO_SPACE, _NO_FILES = 2, 4


def complete_target(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    kind, slash, start = typed.partition("/")
    if not slash:
        return [f"{kind}/" for kind in KINDS if kind.startswith(typed)]
    return [f"{kind}/{name}" for name in _names(context, kind) if name.startswith(start)]


def _names(context: click.Context, typed_kind: str) -> list[str]:
    import msgspec

    from kube.client.api import ApiError, Page
    from kube.client.connect import ConfigError
    from kube.resources import SERVICES
    from kube.unreadable import identify
    from podtailor.admission.templates import WORKLOAD_KINDS
    from podtailor.cluster.options import open_api
    from podtailor.cluster.targets import parse_target

    resources = {name: kind.resource for name, kind in WORKLOAD_KINDS.items()} | {"Service": SERVICES}
    try:
        resource = resources[parse_target((typed_kind, "name")).kind]
        api = open_api(context.params.get("kubeconfig"), context.params.get("context"))
        path = resource.path(context.params.get("namespace") or api.default_namespace)
        page = msgspec.json.decode(api.request("GET", path, params={"limit": 500}, timeout=3), type=Page)
    except (KeyError, click.UsageError, ConfigError, ApiError):
        return []  # An error message would land in the middle of the line that is being typed.
    return [identify(item).name for item in page.items or ()]


def complete_for_kubectl() -> None:
    """`kubectl_complete-podtailor WORD...`, where the last word is the one being typed."""
    from podtailor.cli import cli

    *words, typed = sys.argv[1:] or [""]
    found = ShellComplete(cli, {}, "podtailor", "").get_completions(words, typed)
    offered = [item for item in found if item.type == "plain"]
    for item in offered:
        print(f"{item.value}\t{item.help}" if item.help else item.value)
    wants_files = len(offered) < len(found)
    unfinished = any(item.value.endswith("/") for item in offered)
    print(f":{(0 if wants_files else _NO_FILES) | (_NO_SPACE if unfinished else 0)}")

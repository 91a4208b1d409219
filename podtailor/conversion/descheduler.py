"""A `descheduler/v1alpha2` policy as RebalancePolicies."""

import re
from collections.abc import Sequence

import msgspec

from kube.selectors import Requirement, Selector
from podtailor.conversion.fields import ConversionError, Converted, Fields, policy
from podtailor.conversion.label_text import parse_requirements
from podtailor.input.json_values import Json
from policies.rebalance import RebalanceSpec

API_VERSION = "descheduler/v1alpha2"
STRATEGIES = ("RemoveDuplicates", "LowNodeUtilization")
EVICTOR = "DefaultEvictor"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
NEVER_MOVED = {"Job", "DaemonSet", "Node", "ReplicationController"}
# Settings that keep pods in place. A policy that has lost one could evict what the original would not.
EVICTION_LIMITS = {
    "priorityThreshold",
    "minPodAge",
    "ignorePvcPods",
    "ignorePodsWithoutPDB",
    "extraEnabled",
    "maxNoOfPodsToEvictPerNode",
    "maxNoOfPodsToEvictPerNamespace",
    "evictionLimits",
    "numberOfNodes",
}


def convert_descheduler(document: Json) -> Converted:
    root = Fields(document)
    if (version := root.take("apiVersion", str, "")) != API_VERSION:
        raise ConversionError(f"apiVersion: {version!r} cannot be converted; rewrite the policy as {API_VERSION}")
    root.skip("kind", "metadata", "metricsCollector", "metricsProviders", "evictionFailureEventNotification")
    conversion = _Conversion(root)
    for profile in root.children("profiles"):
        conversion.add_profile(profile)
    return conversion.result()


class _Conversion:
    def __init__(self, root: Fields) -> None:
        self._root = root
        self._nodes = parse_requirements(root.take("nodeSelector", str, ""), "nodeSelector")
        self._total: int | None = root.take("maxNoOfPodsToEvictTotal", int, None)
        self._specs: dict[str, Json] = {}
        self._notes: list[str] = []
        self._lost_a_limit = False

    def add_profile(self, profile: Fields) -> None:
        name = re.sub(r"[^a-z0-9]+", "-", profile.take("name", str, "").lower())[:200].strip("-") or "default"
        enabled = self._enabled(profile)
        # Each plugin's arguments are read apart, so that those of a plugin which is lost whole are not listed too.
        configs = {config.take("name", str, ""): config for config in profile.children("pluginConfig")}
        for plugin, config in configs.items():
            if plugin not in (*enabled, EVICTOR):
                config.skip("args")
        args = {plugin: configs.get(plugin, Fields({})).child("args") for plugin in (*enabled, EVICTOR)}
        common, namespaces = self._evictor(args[EVICTOR])
        strategies = [self._strategy(plugin, args[plugin]) for plugin in enabled]
        strategies = [(fields, more) for fields, more in strategies if fields]
        if len(strategies) == 2 and strategies[0][1] == strategies[1][1]:
            strategies = [(strategies[0][0] | strategies[1][0], strategies[0][1])]
        for fields, more in strategies:
            title = (
                name if len(strategies) == 1 else f"{name}-{'duplicates' if 'removeDuplicates' in fields else 'load'}"
            )
            title += f"-{len(self._specs) + 1}" if title in self._specs else ""
            self._specs[title] = _selector("namespaceSelector", namespaces, more) | common | fields

    def result(self) -> Converted:
        unread = list(self._root.unread())
        notes = self._notes + [f"{path} does not carry over" for path in unread]
        lost = self._lost_a_limit or any(path.rpartition(".")[2] in EVICTION_LIMITS for path in unread)
        common: Json = {"maxEvictionsPerRun": self._total} if self._total else {}
        if lost or self._total == 0:
            common["dryRun"] = True
            notes.append(
                "dryRun is on, as a limit on evictions was lost; check the plan in the status, then turn it off"
            )
        if self._specs:
            notes.append(
                "the descheduler's interval is not in this file; runs are 5m apart unless you set spec.interval"
            )
            notes.append("a workload's only ready pod stays, unless you set spec.evictSingleReplica")
            if self._total is None or len(self._specs) > 1:
                limit = self._total or RebalanceSpec().max_evictions_per_run
                notes.append(f"each policy moves at most {limit} pods in a run (spec.maxEvictionsPerRun)")
        return Converted([policy("RebalancePolicy", name, spec | common) for name, spec in self._specs.items()], notes)

    def _enabled(self, profile: Fields) -> list[str]:
        points: dict[str, dict[str, list[str] | None] | None] = profile.take(
            "plugins", dict[str, dict[str, list[str] | None] | None], {}
        )
        names = dict.fromkeys(name for point in points.values() if point for name in point.get("enabled") or ())
        for name in names:
            if name not in (*STRATEGIES, EVICTOR):
                self._notes.append(f"{profile.at('plugins')}: {name} does not carry over")
        return [name for name in STRATEGIES if name in names]

    def _evictor(self, args: Fields) -> tuple[Json, Selector]:
        # Podtailor always checks that a pod fits, and always honours prefer-no-eviction.
        args.skip("apiVersion", "kind", "nodeFit", "noEvictionPolicy")
        if args.take("minReplicas", int, 0) > 2:
            self._lose(args.at("minReplicas"))
        lifted: list[str] = args.child("podProtections").take("defaultDisabled", list[str], [])
        for protection in lifted:
            if protection != "PodsWithLocalStorage":
                self._notes.append(f"{args.at('podProtections')}: {protection} are never moved")
        local = args.take("evictLocalStoragePods", bool, False) or "PodsWithLocalStorage" in lifted
        nodes = self._nodes + parse_requirements(args.take("nodeSelector", str, ""), args.at("nodeSelector"))
        spec = _selector("nodeSelector", Selector(), nodes)
        spec |= _selector("podSelector", args.take("labelSelector", Selector, Selector()))
        spec |= {"evictLocalStorage": True} if local else {}
        return spec, args.take("namespaceLabelSelector", Selector, Selector())

    def _strategy(self, plugin: str, args: Fields) -> tuple[Json, list[Requirement]]:
        args.skip("apiVersion", "kind")
        if plugin == "RemoveDuplicates":
            if set(args.take("excludeOwnerKinds", list[str], list[str]())) - NEVER_MOVED:
                self._lose(args.at("excludeOwnerKinds"))
            return {"removeDuplicates": {}}, _namespaces(args.child("namespaces"))
        rule: Json = {name: args.take(name, dict[str, int | float], {}) for name in ("thresholds", "targetThresholds")}
        rule |= {"useDeviationThresholds": True} if args.take("useDeviationThresholds", bool, False) else {}
        metrics = args.child("metricsUtilization")
        source = metrics.take("source", str, "")
        if metrics.take("metricsServer", bool, False) or source == "KubernetesMetrics":
            rule["measure"] = "Usage"
        elif source:
            metrics.skip("prometheus")
            self._notes.append(f"{metrics.path}: LowNodeUtilization by a {source} query does not carry over at all")
            rule = {}
        return {"lowNodeUtilization": rule} if rule else {}, _namespaces(args.child("evictableNamespaces"))

    def _lose(self, path: str) -> None:
        self._notes.append(f"{path} does not carry over")
        self._lost_a_limit = True


def _namespaces(fields: Fields) -> list[Requirement]:
    lists = {
        operator: fields.take(name, list[str], list[str]())
        for name, operator in (("include", "In"), ("exclude", "NotIn"))
    }
    return [Requirement(NAMESPACE_NAME, operator, tuple(sorted(names))) for operator, names in lists.items() if names]


def _selector(field: str, selector: Selector, more: Sequence[Requirement] = ()) -> Json:
    merged = Selector(selector.match_labels, (*selector.match_expressions, *more))
    return {} if merged.is_empty else {field: msgspec.json.decode(msgspec.json.encode(merged))}

"""Our reading of quantities and selectors, held against the real API server's. Each yields its disagreements."""

import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

import msgspec

from kube.quantity import QuantityError, to_millis
from kube.selectors import Selector, selector_faults
from lab.cluster import Cluster
from lab.rest import Json, RestError

_SIGNS = ["", "", "", "", "", "+", "-", "--", " "]
_NUMBERS = [
    "0",
    "1",
    "007",
    "15",
    "1000",
    "1024",
    "123456789",
    "9223372036854775808",
    "1_0",
    "0x1",
    "\u0661",
    "NaN",
    "",
]
_FRACTIONS = ["", "", "", "", ".", ".0", ".5", ".001", ".0005", ".0000000001", ".999999999999", ".5.5", ",5"]
_SUFFIXES = [
    *("", "", *"numkKMGTPEeib "),
    *("Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "ki", "mi", "GB", "MiB"),
    *("e3", "E3", "e-3", "e+2", "e0", "e18", "e-12", "e1.5", "e3k"),
]

_KEYS = ["a", "b", "example.com/c"]
_ODD_KEYS = ["", "/", "/a", "a/", "a/b/c", "A.b_c-D", "-a", "a.", "Ex.com/a", "a..b/c", "a_b/c", "é", "a\n", "a b"]
_LONG_KEYS = ["k" * 63, "k" * 64, "p" * 253 + "/k", "p" * 254 + "/k"]
_VALUES = ["x", "y", ""]
_ODD_VALUES = ["v" * 63, "v" * 64, "-x", "x_", "x.Y_1", "x/y", "x\n", " ", "é", "1"]
_OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"]


def random_quantities(count: int, seed: int) -> list[str]:
    choose = random.Random(seed).choice
    return ["".join(map(choose, (_SIGNS, _NUMBERS, _FRACTIONS, _SUFFIXES))) for _ in range(count)]


def quantity_disagreements(cluster: Cluster, namespace: str, texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        ours, theirs = _our_quantity(text), _their_quantity(cluster, namespace, text)
        if ours != theirs and not _is_known_difference(text, ours, theirs):
            yield f"{text!r} is {ours} to us, and {theirs} to the API server"


def _is_known_difference(text: str, ours: int | str, theirs: int | str) -> bool:
    if isinstance(ours, int) and isinstance(theirs, int):
        # The server has no suffix for 1000E and more, and writes such a quantity back without one.
        return ours >= 10**21 * 1000
    # It takes `Mi` or `.` alone as 0. In a policy that is a slip, which we refuse.
    return (ours, theirs) == ("invalid", 0) and not re.match(r"\s*[+-]?\.?[0-9]", text)


def _our_quantity(text: str) -> int | str:
    try:
        millis = to_millis(text)
    except QuantityError:
        return "invalid"
    return millis if millis >= 0 else "negative"


def _their_quantity(cluster: Cluster, namespace: str, text: str) -> int | str:
    """A quota hands its quantity back in canonical form, rounded to thousandths."""
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"cpu": text}}}
    try:
        canonical = cluster.create(quota, namespace, dryRun="All")["spec"]["hard"]["cpu"]
    except RestError as error:
        return {400: "invalid", 422: "negative"}[error.status]
    number = re.match(r"[-+0-9.]*", canonical)[0]
    return math.ceil(Fraction(number if number.strip("+-.") else 0) * _unit(canonical.removeprefix(number)) * 1000)


def _unit(suffix: str) -> Fraction:
    if re.fullmatch("[eE][-+0-9]+", suffix):
        return Fraction(10) ** int(suffix[1:])
    if suffix.endswith("i"):
        return Fraction(1024) ** ("KMGTPE".index(suffix[0]) + 1)
    return Fraction(1000) ** (["m", "", *"kMGTPE"].index(suffix) - 1)


def random_selectors(count: int, seed: int) -> list[Json]:
    chance = random.Random(seed)

    def mostly(usual: list[str], odd: list[str]) -> str:
        return chance.choice(usual if chance.random() < 0.85 else odd)

    def requirement() -> Json:
        operator = mostly(_OPERATORS, ["", "in", "Gt", "Equals"])
        takes_values = ("In" in operator) == (chance.random() < 0.9)
        values = [mostly(_VALUES, _ODD_VALUES) for _ in range(chance.randint(1, 2) * takes_values)]
        return {"key": mostly(_KEYS, _ODD_KEYS + _LONG_KEYS), "operator": operator, "values": values}

    def selector() -> Json:
        labels = {mostly(_KEYS, _ODD_KEYS + _LONG_KEYS): mostly(_VALUES, _ODD_VALUES)} if chance.random() < 0.4 else {}
        return {"matchLabels": labels, "matchExpressions": [requirement() for _ in range(chance.randint(0, 2))]}

    return [selector() for _ in range(count)]


def selector_disagreements(cluster: Cluster, namespace: str, selectors: Iterable[Json]) -> Iterator[str]:
    """Whether each is valid, and if so, which of a set of labelled objects it selects."""
    labelled = dict(_create_labelled(cluster, namespace))
    for written in selectors:
        selector = msgspec.convert(written, Selector)
        ours = sorted(name for name, labels in labelled.items() if selector.matches(labels))
        ours = "invalid" if any(selector_faults(selector)) else ours
        if ours != (theirs := _their_selection(cluster, namespace, written)):
            yield f"{written} is {ours} to us, and {theirs} to the API server"


def _create_labelled(cluster: Cluster, namespace: str) -> Iterator[tuple[str, Json]]:
    for number, values in enumerate(itertools.product([None, *_VALUES], repeat=len(_KEYS))):
        labels = {key: value for key, value in zip(_KEYS, values, strict=True) if value is not None}
        metadata = {"name": f"s{number}", "labels": labels}
        cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}, namespace)
        yield metadata["name"], labels


def _their_selection(cluster: Cluster, namespace: str, selector: Json) -> list[str] | str:
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
    try:
        cluster.create(budget | {"spec": {"selector": selector}}, namespace, dryRun="All")
    except RestError as error:
        return {422: "invalid"}[error.status]
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in selector["matchLabels"].items()]
    for expression in selector["matchExpressions"]:
        terms.append(
            forms[expression["operator"]].format(expression["key"], ",".join(sorted(set(expression["values"]))))
        )
    found = cluster.items(f"/api/v1/namespaces/{namespace}/secrets", labelSelector=",".join(terms))
    return sorted(secret["metadata"]["name"] for secret in found)

"""What the product offers, as far as that shows without a cluster. Each item is one line of an inventory."""

import ast
import enum
import functools
import importlib
import json
import pkgutil
import re
import tomllib
from pathlib import Path

import yaml
from click.testing import CliRunner
from prometheus_client import REGISTRY

from deploy.chart import CHART, render
from lab.local import CHECKOUT
from podtailor.cli import cli

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


def key_paths(value, path=""):
    """Yields the path of every key in a JSON value, such as `.pods[].names`."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_paths(item, f"{path}.{key}")


def schema_paths(schema, root, path=""):
    """Yields the path of every field in a JSON Schema, and each value of its enums."""
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        yield from schema_paths(root[section][name], root, path)
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from schema_paths(field, root, f"{path}.{name}")
    for key, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            yield from schema_paths(schema[key], root, path + step)


@functools.cache
def _help(*command):
    return CliRunner().invoke(cli, [*command, "--help"], catch_exceptions=False).stdout


def commands():
    for name, target in PROJECT["project"]["scripts"].items():
        if callable(pkgutil.resolve_name(target)):
            yield name
    names = re.findall(r"^  (\w+)", _help().partition("\nCommands:")[2].partition("\n\n")[0], re.MULTILINE)
    for command in [(), *zip(names)]:
        prefix = " ".join(["podtailor", *command])
        yield prefix
        for option in re.findall(r"^  (-\S+(?: \S+)*)", _help(*command).partition("\nOptions:")[2], re.MULTILINE):
            choices = re.findall(r"[\[|]([a-z]+)(?=[|\]])", option)
            for flag in re.findall(r"(?<!\S)--?[\w-]+", option):
                yield from (f"{prefix} {flag}", *(f"{prefix} {flag}={choice}" for choice in choices))


def resource_fields():
    for spec in (body["spec"] for body in render({}) if body["kind"] == "CustomResourceDefinition"):
        names = spec["names"]
        for version in (version for version in spec["versions"] if version["served"]):
            kind = f"{spec['group']}/{version['name']} {names['kind']}"
            aliases = [names["plural"], *names.get("shortNames", ()), *names.get("categories", ())]
            yield from (f"{kind} {spec['scope']} {alias}" for alias in aliases)
            yield from (f"{kind} {path}" for path in schema_paths(version["schema"]["openAPIV3Schema"], None))


def chart_values():
    """The schema refuses a value that it does not name, and a template reads those that have a default."""
    schema = json.loads((CHART / "values.schema.json").read_text())
    yield from schema_paths(schema, schema)
    yield from (f"{path} has a default" for path in key_paths(yaml.safe_load((CHART / "values.yaml").read_text())))


def _product_modules():
    for package in PROJECT["tool"]["setuptools"]["packages"]["find"]["include"]:
        for file in (CHECKOUT / package.rstrip("*")).rglob("[!_]*.py"):
            yield importlib.import_module(".".join(file.relative_to(CHECKOUT).with_suffix("").parts))


def metric_labels():
    """A scrape shows a metric's labels only once it has been counted, so these come from the registry."""
    list(_product_modules())
    for collector in REGISTRY._collector_to_names:
        yield from (f"{collector._name} {label}" for label in getattr(collector, "_labelnames", ()))


def event_reasons():
    """Yields every string that the source could give as a reason: a literal, or an enum's member that is used."""
    for module in _product_modules():
        yield from strings_used(Path(module.__file__).read_text(), vars(module))


def strings_used(source, names):
    unvisited = [ast.parse(source)]
    while unvisited:
        match node := unvisited.pop():
            case ast.Constant(str(text)):
                yield text
            case ast.Attribute(owner, member) if isinstance(kind := _look_up(owner, names), enum.EnumType):
                if member in kind.__members__:
                    yield str(kind[member].value)
            case ast.ClassDef(name) if isinstance(names.get(name), enum.EnumType):
                pass  # Defining a reason does not give it,
            case ast.Compare():
                pass  # and nor does testing for it.
            case _:
                unvisited += ast.iter_child_nodes(node)


def _look_up(node, names):
    if isinstance(node, ast.Attribute):
        return getattr(_look_up(node.value, names), node.attr, None)
    return names.get(getattr(node, "id", None))

"""What a container's command, args and env tell a language runtime or a cache about memory.

A JVM, Node and .NET fix the size of their heap when they start, and Go paces its garbage collector by GOMEMLIMIT. None
of them uses that memory at first, so usage alone does not show it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import msgspec

from kube.memory_flags import FLAG_RULES, HINTS, OPTION_VARIABLES, FlagRule
from kube.memory_flags import FlagEffect as FlagEffect
from kube.memory_flags import Runtime as Runtime
from kube.objects import Wire
from kube.podspec import ContainerSpec
from kube.quantity import Bytes, Quantity, QuantityError, to_bytes


class MemoryFlag(msgspec.Struct, frozen=True, gc=False):
    """One flag of a container. It gives a fixed `size`, or a `share` of the container's memory limit or request.

    Both are 0 where the value is kept outside the pod, as in a ConfigMap. It is `certain` if it stands where the
    runtime itself reads it, and not in a variable such as JAVA_OPTS, which a start script may or may not pass on.
    """

    name: str
    runtime: Runtime
    effect: FlagEffect
    size: Bytes = 0
    share: float = 0
    share_of: Literal["limit", "request"] = "limit"
    certain: bool = True

    @property
    def fixes_heap(self) -> bool:
        return self.effect == FlagEffect.MAX_HEAP and not self.share


class RuntimeSettings(msgspec.Struct, frozen=True, gc=False):
    """A container's memory flags. With `may_have_more`, a ConfigMap or Secret may hold others.

    `jvm_picks_collector` says that it looks like a JVM, and that no flag names its garbage collector.
    """

    flags: tuple[MemoryFlag, ...]
    may_have_more: bool = False
    jvm_picks_collector: bool = False


# What stands in for a variable whose value is not written out: the container's own memory over a divisor, or unknown.
_OWN_MEMORY = r"<(?P<field>limit|request)s\.memory/(?P<divisor>[1-9][0-9]{0,18})>"
_UNKNOWN = "<unknown>"
_NUMBER = r"(?:0x)?[0-9a-fA-F]{1,18}(?:\.[0-9]{1,9})?"
_VALUE = rf"(?:(?P<number>{_NUMBER})|{_OWN_MEMORY}|{_UNKNOWN})(?:(?P<unit>[kKmMgGtT])(?i:i?b)?)?(?!\w)"
_PATTERNS = [(rule, re.compile(f"(?:{rule.pattern}){_VALUE}", re.ASCII)) for rule in FLAG_RULES]
# An unknown value that is named like options or a size, or is put in a command line. A password is neither.
_UNSEEN_FLAGS = re.compile(rf"(?:(?:opt|arg|flag|mem|heap|size)\w{{0,40}}=|[^=]){_UNKNOWN}", re.IGNORECASE)
# Options for a build tool or a command-line client in the same image, such as Elasticsearch's CLI_JAVA_OPTS.
_OF_ANOTHER_PROGRAM = re.compile(r"(?:^|_)(?:CLI|CLIENT|TOOLS|SHELL|BUILD|MAVEN|MVN|GRADLE|SBT|ANT|PROBE)(?:_|$)")
_JVM = re.compile(r"\bjava\b|JAVA_|-X[Xm]|jdk|\bjre|temurin|corretto")
_COLLECTOR = re.compile(r"-XX:\+(?:Use\w{1,20}GC|AlwaysActAsServerClassMachine)\b")
# Kubernetes expands $(NAME), and a shell $NAME and ${NAME}.
_REFERENCE = re.compile(r"\$(?:\(([\w.-]+)\)|\{(\w+)\}|(\w+))")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):?[-=]([^${}]*)\}")
# Only a value this short is put in for a reference, so that a chain of references cannot multiply the text.
_LONGEST_VALUE = 40
_COMMAND_LINE = ""


class _ResourceField(Wire, frozen=True):
    resource: str = ""
    container_name: str = ""
    divisor: Quantity = 1


class _ValueFrom(Wire, frozen=True):
    resource_field_ref: _ResourceField | None = None


class _EnvVar(Wire, frozen=True):
    name: str = ""
    value: str = ""
    value_from: _ValueFrom | None = None


_decode_env = msgspec.json.Decoder(list[_EnvVar] | None).decode
_decode_words = msgspec.json.Decoder(list[str] | None).decode


def read_runtime_settings(spec: ContainerSpec) -> RuntimeSettings | None:
    """The container's memory flags, or None if it shows none. Of a flag that stands twice, the larger value counts."""
    text = (b"".join((spec.env, spec.command, spec.args)).decode("latin-1") + spec.image).lower()
    if not any(map(text.__contains__, HINTS)):
        return None
    read = _read_cached if len(text) <= _LONGEST_CACHED else _read_flags
    settings = read(spec.name, spec.image, bytes(spec.env), bytes(spec.command), bytes(spec.args))
    if settings and bytes(spec.env_from) not in (b"", b"null", b"[]"):
        return msgspec.structs.replace(settings, may_have_more=True)
    return settings


def _read_flags(container: str, image: str, env: bytes, command: bytes, args: bytes) -> RuntimeSettings | None:
    try:
        lines = _expanded_lines(container, env, command, args)
    except (msgspec.ValidationError, QuantityError):
        return None  # A manifest that the API server would refuse.
    text, program = "\n".join(lines.values()), f"{image} {lines[_COMMAND_LINE]}"
    found = (_largest_flag(rule, pattern, text, lines) for rule, pattern in _PATTERNS if rule.program in program)
    flags = tuple(filter(None, found))
    jvm_picks_collector = bool(_JVM.search(f"{image}\n{text}")) and not _COLLECTOR.search(text)
    if not (flags or jvm_picks_collector):
        return None
    return RuntimeSettings(flags, bool(_UNSEEN_FLAGS.search(text)), jvm_picks_collector)


# Replicas have the same text, and so does each update of a pod. The cache takes at most 2 MiB.
_read_cached, _LONGEST_CACHED = lru_cache(maxsize=256)(_read_flags), 8192


def _expanded_lines(container: str, env: bytes, command: bytes, args: bytes) -> dict[str, str]:
    """`NAME=value` by each variable's name, and the command line, with references expanded and no quotes."""
    values: dict[str, str] = {}

    def value_of(reference: re.Match[str]) -> str:
        value = values.get(reference[reference.lastindex or 0])
        return value if value is not None and len(value) <= _LONGEST_VALUE else reference[0]

    for variable in _decode_env(env or b"null") or ():
        source = variable.value_from
        values[variable.name] = _stand_in(source, container) if source else _REFERENCE.sub(value_of, variable.value)
    words = " ".join(word for part in (command, args) for word in _decode_words(part or b"null") or ())
    words = _WITH_DEFAULT.sub(lambda default: f"${{{default[1]}}}" if values.get(default[1]) else default[2], words)
    lines = {
        name: f"{name}={value}"
        for name, value in values.items()
        if name in words or not _OF_ANOTHER_PROGRAM.search(name)
    }
    lines[_COMMAND_LINE] = _REFERENCE.sub(value_of, words)
    return {name: line.replace('"', "").replace("'", "") for name, line in lines.items()}


def _stand_in(source: _ValueFrom, container: str) -> str:
    field = source.resource_field_ref
    if field and field.resource in ("limits.memory", "requests.memory") and field.container_name in ("", container):
        return f"<{field.resource}/{to_bytes(field.divisor) or 1}>"
    return _UNKNOWN


def _largest_flag(rule: FlagRule, pattern: re.Pattern[str], text: str, lines: dict[str, str]) -> MemoryFlag | None:
    if not pattern.search(text):
        return None
    flags = (flag for variable, line in lines.items() for flag in _flags(rule, pattern, variable, line))
    return max(flags, key=lambda flag: (flag.share, flag.size, flag.certain), default=None)


def _flags(rule: FlagRule, pattern: re.Pattern[str], variable: str, line: str) -> Iterator[MemoryFlag]:
    # What follows a JVM's `-jar` is for the program.
    options_end = line.find(" -jar ") if rule.runtime is Runtime.JVM and " -jar " in line else len(line)
    for match in pattern.finditer(line):
        unit = 1024 ** " kmgt".index((match["unit"] or " ").lower())
        size, share = 0, 0.0
        try:
            if match["number"] and rule.is_share:
                share = rule.read(match["number"])
            elif match["number"]:
                size = int(rule.read(match["number"]) * unit)
            elif match["divisor"]:
                share = rule.read("1") * unit / int(match["divisor"])
            elif rule.is_share:
                continue  # An unknown share of the limit says no more than the runtime's default does.
        except (ValueError, ArithmeticError):
            continue
        share_of: Literal["limit", "request"] = "request" if match["field"] == "request" else "limit"
        certain = match.start() < options_end and _is_read_there(rule.runtime, variable, line, match.start())
        yield MemoryFlag(rule.name, rule.runtime, rule.effect, size, min(share, 1), share_of, certain)


def _is_read_there(runtime: Runtime, variable: str, line: str, start: int) -> bool:
    """Whether the flag at `start` is the variable itself, or a word of its own among the runtime's options."""
    is_word = start in (0, len(variable) + 1) or line[start - 1].isspace()
    return start == 0 or (is_word and variable in (_COMMAND_LINE, *OPTION_VARIABLES.get(runtime, ())))

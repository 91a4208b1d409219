"""The flags that set the size of a runtime's heap or a server's cache. To support another, add a row to FLAG_RULES."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from kube.quantity import GI, MI


class Runtime(StrEnum):
    JVM = "JVM"
    NODE = "Node"
    GO = "Go"
    DOTNET = ".NET"
    SERVER = "cache"  # That of a database or a caching server.


class FlagEffect(StrEnum):
    MAX_HEAP = "MaxHeap"
    INITIAL_HEAP = "InitialHeap"
    OFF_HEAP = "OffHeap"


class FlagRule(NamedTuple):
    """`pattern` matches the flag up to its value. `read` turns the number into bytes, or into a share of the limit.

    A flag that other programs use too counts only if `program` is in the container's image or command line.
    """

    runtime: Runtime
    name: str
    pattern: str
    read: Callable[[str], float] = float
    is_share: bool = False
    effect: FlagEffect = FlagEffect.MAX_HEAP
    program: str = ""


def _percent(number: str) -> float:
    return float(number) / 100


def _mebibytes(number: str) -> float:
    return float(number) * MI


def _cache(name: str, pattern: str, read: Callable[[str], float] = float, program: str = "") -> FlagRule:
    return FlagRule(Runtime.SERVER, name, f"(?i:{pattern})", read, effect=FlagEffect.OFF_HEAP, program=program)


_DOTNET = r"\b(?:DOTNET|COMPlus)_GCHeapHardLimit"
FLAG_RULES = (
    FlagRule(Runtime.JVM, "-Xmx", "-Xmx"),
    FlagRule(Runtime.JVM, "-XX:MaxHeapSize", "-XX:MaxHeapSize="),
    FlagRule(Runtime.JVM, "-XX:MaxRAM", "-XX:MaxRAM="),
    FlagRule(Runtime.JVM, "-XX:MaxRAMPercentage", "-XX:MaxRAMPercentage=", _percent, is_share=True),
    FlagRule(Runtime.JVM, "-XX:MaxRAMFraction", "-XX:MaxRAMFraction=", lambda number: 1 / int(number), is_share=True),
    FlagRule(Runtime.JVM, "-Xms", "-Xms|-XX:InitialHeapSize=", effect=FlagEffect.INITIAL_HEAP),
    FlagRule(
        Runtime.JVM, "-XX:InitialRAMPercentage", "-XX:InitialRAMPercentage=", _percent, True, FlagEffect.INITIAL_HEAP
    ),
    FlagRule(Runtime.JVM, "-XX:MaxDirectMemorySize", "-XX:MaxDirectMemorySize=", effect=FlagEffect.OFF_HEAP),
    FlagRule(Runtime.JVM, "SPARK_EXECUTOR_MEMORY", r"\bSPARK_EXECUTOR_MEMORY="),
    FlagRule(Runtime.JVM, "MAX_HEAP_SIZE", r"\bMAX_HEAP_SIZE=", effect=FlagEffect.INITIAL_HEAP),
    FlagRule(Runtime.NODE, "--max-old-space-size", "--max[-_]old[-_]space[-_]size[= ]", _mebibytes),
    FlagRule(Runtime.NODE, "--max-heap-size", "--max[-_]heap[-_]size[= ]", _mebibytes),
    FlagRule(Runtime.NODE, "--max-old-space-size-percentage", "--max-old-space-size-percentage[= ]", _percent, True),
    FlagRule(Runtime.GO, "GOMEMLIMIT", r"\bGOMEMLIMIT=", lambda number: float(number.removesuffix("B"))),
    FlagRule(Runtime.DOTNET, "DOTNET_GCHeapHardLimit", f"{_DOTNET}=", lambda number: int(number, 16)),
    FlagRule(Runtime.DOTNET, "DOTNET_GCHeapHardLimitPercent", f"{_DOTNET}Percent=", lambda n: int(n, 16) / 100, True),
    _cache("--maxmemory", "maxmemory[= ]+"),
    _cache("-m", r"(?<!\S)(?:-m ?|--memory-limit[= ]|MEMCACHED_CACHE_SIZE=)", _mebibytes, program="memcached"),
    _cache("shared_buffers", "shared[-_]buffers[= ]+"),
    _cache("--innodb-buffer-pool-size", "innodb[-_]buffer[-_]pool[-_]size[= ]+"),
    _cache("--wiredTigerCacheSizeGB", "wiredTigerCacheSizeGB[= ]", lambda number: float(number) * GI),
    _cache("MSSQL_MEMORY_LIMIT_MB", "MSSQL_MEMORY_LIMIT_MB=", _mebibytes),
    _cache("--cache", "--cache[= ]", program="cockroach"),
    _cache("-s malloc", "malloc,|VARNISH_SIZE=", program="varnish"),
)
# In lower case, every flag or its program holds one of these. Most containers have none, and nothing is decoded then.
HINTS = (
    *("-xm", "-xx:", "java", "jdk", "jre", "temurin", "corretto", "heap", "--max", "gomemlimit", "_memory"),
    *("maxmemory", "memcached", "buffer", "wiredtiger", "cockroach", "varnish"),
)
# The variables from which a runtime itself takes options. Any other reaches it only if a start script passes it on.
OPTION_VARIABLES = {
    Runtime.JVM: ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"),
    Runtime.NODE: ("NODE_OPTIONS",),
}

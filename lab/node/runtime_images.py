"""Images with a real JVM and a real Node, each with a program that fills its heap.

They are put together from conda-forge's builds and the libraries that those load, so they need no registry.
"""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterable
from pathlib import Path

from lab.binaries import binary

JVM_IMAGE, NODE_IMAGE = "lab.test/jvm:1", "lab.test/node:1"
# Where the JVM waits for a client before it fills its heap, if it is told to wait.
PORT = 8080

_FILL_JAVA = f"""
public class Fill {{
    static byte[][] blocks;

    public static void main(String[] args) throws Exception {{
        if (args.length > 1) new java.net.ServerSocket({PORT}).accept();
        blocks = new byte[Integer.parseInt(args[0]) * 16][];
        for (int i = 0; i < blocks.length; i++) blocks[i] = new byte[65536];
        System.out.println("filled");
        Thread.sleep(Long.MAX_VALUE);
    }}
}}
"""
_FILL_JS = """
globalThis.blocks = Array.from({length: Number(process.argv[1])}, () => new Array(131072).fill(0.5));
console.log("filled");
setInterval(() => {}, 1e9);
"""


def jvm_command(mebibytes: int, *flags: str, wait: bool = False) -> list[str]:
    """Holds this much heap, and then prints "filled". With `wait`, only once a client has connected to PORT."""
    return ["/jvm/bin/java", "-XX:+UseSerialGC", *flags, "-cp", "/app", "Fill", str(mebibytes), *["wait"] * wait]


def node_command(mebibytes: int, *flags: str) -> list[str]:
    """Holds this much heap, and then prints "filled"."""
    return ["/node/node", *flags, "-e", _FILL_JS, str(mebibytes)]


def build_jvm_image(folder: Path) -> Path:
    root, tools = folder / "jvm", Path(binary("java")).resolve().parent
    (folder / "Fill.java").write_text(_FILL_JAVA)
    subprocess.run([tools / "javac", "-d", root / "app", folder / "Fill.java"], check=True)
    subprocess.run([tools / "jlink", "--add-modules=java.base", f"--output={root / 'jvm'}"], check=True)
    shutil.copy(tools / "../lib/server/classes.jsa", root / "jvm/lib/server")  # For a quicker start.
    _copy_libraries([tools / "java", tools / "../lib/server/libjvm.so"], root)
    return _write_archive(root, JVM_IMAGE)


def build_node_image(folder: Path) -> Path:
    root = folder / "node"
    (root / "node").mkdir(parents=True)
    shutil.copy(binary("node"), root / "node")
    _copy_libraries([Path(binary("node"))], root)
    return _write_archive(root, NODE_IMAGE)


def _copy_libraries(programs: Iterable[Path], root: Path) -> None:
    """Into /lib64, where the programs also look for the dynamic loader."""
    (root / "lib64").mkdir()
    listed = subprocess.check_output(["ldd", *programs], text=True)
    for library in set(re.findall(r"(/\S+) \(0x", listed)):
        if not library.endswith("libjli.so"):  # The JVM finds its home by where this one is.
            shutil.copy(library, root / "lib64")


def _write_archive(root: Path, name: str) -> Path:
    """The folder as an image of one layer, in `docker save` format."""
    layer, config, manifest = (root.with_suffix(suffix) for suffix in (".layer", ".config", ".manifest"))
    (root / "tmp").mkdir()
    with tarfile.open(layer, "w") as tar:
        tar.add(root, ".")
    with layer.open("rb") as file:
        layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"]}
    settings = {"Env": ["LD_LIBRARY_PATH=/lib64"]}
    config.write_text(json.dumps({"architecture": "amd64", "os": "linux", "config": settings, "rootfs": layers}))
    manifest.write_text(json.dumps([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]))
    with tarfile.open(archive := root.with_suffix(".tar"), "w") as tar:
        for path, member in ((manifest, "manifest.json"), (config, "config.json"), (layer, "layer.tar")):
            tar.add(path, member)
    return archive

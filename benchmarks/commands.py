"""How fast the commands start, refuse a bomb, and report on 2,000 workloads through a real API server."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.rig.daemons import environment, podtailor_of
from benchmarks.rig.targets import add_beside_option, judge
from lab.browser import CHROMIUM, Browser
from lab.control_plane import ControlPlane
from lab.local import CHECKOUT
from lab.profiles import killed, measured, policy, profile
from lab.workloads import container, deployment, pod
from podtailor.output.terminal import table
from podtailor.output.yaml_dump import dump_yaml
from policies.crds import crds

WORKLOADS, MOST_WORKLOADS = 2000, 40_000
# Its aliases expand to 4 ** 40 lists.
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(40))
APP = container(requests={"cpu": "500m"}, limits={"memory": "512Mi"})


def run(*arguments: object, status: int = 0, checkout: Path = CHECKOUT, prefix: Sequence[str] = ()) -> float:
    """Returns the wall time."""
    started = time.perf_counter()
    command = [*prefix, *podtailor_of(checkout), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=checkout, env=environment())
    if result.returncode != status:
        raise RuntimeError(f"{' '.join(command)} exited with {result.returncode}: {result.stderr}")
    return time.perf_counter() - started


def timed(*arguments: object, runs: int = 5, status: int = 0) -> str:
    """The median wall time."""
    return f"{statistics.median(run(*arguments, status=status) for _ in range(runs)):.2f} s"


def write_workloads(file: Path, count: int) -> Path:
    one = dump_yaml([deployment("app-NUMBER", APP)], explicit_start=True)
    workloads = "".join(one.replace("NUMBER", str(number)) for number in range(count))
    file.write_text(dump_yaml([policy({"cpu": {"limit": "1"}})]) + workloads)
    return file


def offline(folder: Path) -> list[list[str]]:
    one, many, most = (write_workloads(folder / str(count), count) for count in (1, WORKLOADS, MOST_WORKLOADS))
    (folder / "bomb").write_text(BOMB)
    capped = run("preview", "-f", most, prefix=("prlimit", f"--as={400 * 2**20}"))
    return [
        ["--help", timed("--help")],
        ["preview, 1 workload", timed("preview", "-f", one)],
        [f"preview, {WORKLOADS:,} workloads", timed("preview", "-f", many)],
        [f"preview, {most.stat().st_size / 2**20:.1f} MiB under a cap of 400 MiB", f"{capped:.2f} s"],
        ["preview, refusing an alias bomb", timed("preview", "-f", folder / "bomb", status=1)],
        ["preview, refusing endless input", timed("preview", "-f", "/dev/zero", status=1)],
    ]


def preview_beside(folder: Path, other: Path) -> None:
    """The medians of runs that take turns."""
    many = write_workloads(folder / "many", WORKLOADS)
    turns = [[run("preview", "-f", many, checkout=checkout) for checkout in (CHECKOUT, other)] for _ in range(9)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    target = f"preview of {WORKLOADS:,} workloads as fast as {other}"
    judge(target, f"{ours:.2f} s against {theirs:.2f} s", ours <= theirs)


def in_a_cluster(page: Path) -> list[list[str]]:
    now = time.time()
    entries = [killed((hours, 512), now=now, usage=measured(hours, 300, now, 8, 0.4)) for hours in range(10, 110, 10)]
    with ControlPlane(scheduler=False) as cluster:
        cluster.kubectl("apply", "--server-side", "-f", "-", stdin=dump_yaml(crds()))
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        namespace = cluster.create_namespace()
        objects = [policy({})]
        for number in range(WORKLOADS):
            objects += [pod(f"app-{number}", APP), profile(f"app-{number}", entries[number % len(entries)], "Pod")]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda body: cluster.create(body, namespace), objects))
        flags = ("--kubeconfig", cluster.kubeconfig, "-n", namespace)
        return [
            [f"explain, among {WORKLOADS:,} pods and profiles", timed("explain", "pod/app-1", *flags, runs=3)],
            [f"report --html, {WORKLOADS:,} workloads of 8 days", timed("report", "--html", page, *flags, runs=3)],
        ]


def in_a_browser(page: Path) -> list[list[str]]:
    browser = Browser(page.parent / "chromium")
    try:
        browser.open(page)
        loaded = browser.run("performance.getEntriesByType('navigation')[0].domComplete")
        click = "document.querySelector('th button').click(), document.body.offsetHeight"
        sorted_in = browser.run(f"((start) => ({click}, performance.now() - start))(performance.now())")
    finally:
        browser.close()
    size = f"{page.stat().st_size / 2**20:.1f} MiB"
    return [[f"opening that page of {size}", f"{loaded / 1000:.2f} s"], ["sorting it", f"{sorted_in / 1000:.2f} s"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offline", action="store_true", help="leave out the commands that need a cluster")
    add_beside_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        page, rows = Path(name, "report.html"), offline(Path(name))
        if not options.offline:
            rows += [*in_a_cluster(page), *(in_a_browser(page) if CHROMIUM else ())]
        print("\n".join(table([["", "TIME"], *rows])))
        if options.beside:
            preview_beside(Path(name), options.beside)


if __name__ == "__main__":
    main()

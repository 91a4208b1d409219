"""Inputs for `podtailor write`, and a way to run it."""

import difflib
import time
from pathlib import Path

from lab.profiles import killed, measured, policy, profile
from podtailor.output.yaml_dump import dump_yaml
from policies.container_profile import ContainerProfile
from tests.podtailor.running import run

BY_USAGE = {"usage": {"resources": ["cpu", "memory"]}}
SOPS = (
    "password: ENC[AES256_GCM,data:AAAA,type:str]\nsops: {mac: 'ENC[AES256_GCM,data:BBBB,type:str]', version: 3.9.0}\n"
)


def floor(name="api", mi=256, **options):
    """A profile whose floor is 100Mi above this size."""
    return profile(name, killed((1, mi), now=time.time()), **options)


def write(*arguments, sizes=None, spec=None, status=0):
    """Takes sizes from these profiles, under one policy for all namespaces."""
    documents = [policy(spec or {}, kind="ClusterSizingPolicy"), *([floor()] if sizes is None else sizes)]
    return run("write", *arguments, "--from", "-", stdin=dump_yaml(documents), status=status)


def create(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def read(name):
    return Path(name).read_bytes().decode()


def changed_lines(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def manifest(name="api", resources="{requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 256Mi}}", more=""):
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: app
        image: example.com/app:1
        resources: {resources}
{more}"""


def chart(template, defaults="", folder="chart", more=""):
    head = f"apiVersion: v2\nname: {folder.rpartition('/')[2]}\nversion: 1.0.0\n{more}"
    create({f"{folder}/Chart.yaml": head, f"{folder}/values.yaml": defaults, f"{folder}/templates/all.yaml": template})


def using(millis, mi, name="api"):
    """A profile whose usage calls for these requests."""
    found = profile(name, ContainerProfile(usage=measured(millis // 2, mi // 2, time.time(), days=8)))
    found["spec"]["containers"]["app"]["usage"] |= {"cpu": f"{millis}m", "memory": f"{mi}Mi"}
    return found

import json
import shutil
import subprocess

import pytest
import yaml

from deploy.chart import CHART, ChartError, render
from lab.binaries import binary
from lab.installed import HOOK_CONFIGURATIONS, TAKE_OVER, helm, install_chart
from lab.rest import RestError
from lab.waiting import eventually
from podtailor.commands import watcher, webhook
from podtailor.output.yaml_dump import dump_yaml
from tests.deploy.test_certificates import certificate_loop
from tests.deploy.test_one_source import by_name, manifests

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
ON = {"enabled": True}
SCHEDULING = {
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
    "topologySpreadConstraints": [
        {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}}
    ],
    "podLabels": {"team": "platform", "app.kubernetes.io/name": "must-not-break-the-selector"},
    "podAnnotations": {"note": "a: b"},
    "extraArgs": ["--log-level=debug"],
    "extraEnv": [{"name": "NO_PROXY", "value": "*"}],
}
PEERS = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
PROMETHEUS = {
    "url": "https://prometheus.test/api?x=1#y",
    "tenant": "1",
    "selector": 'cluster="prod",env=a',
    "tokenSecret": {"name": "prometheus", "key": "token"},
    "caSecret": {"name": "prometheus", "key": "ca"},
    "passwordSecret": {"name": "prometheus", "key": "password"},
    "headers": {"X-Team": "a: b"},
    "headerSecrets": {"X-Key": {"name": "prometheus", "key": "api-key"}},
    "sigv4Region": "eu-west-1",
}
KUBELETS = {
    "kubeletCaSecret": {"name": "kubelets", "key": "ca"},
    "kubeletInsecureTls": True,
    "serviceAccountAnnotations": {"example.com/role": "reader"},
}
BUILT_IN_KINDS = {
    "default": {},
    "no kubelet metrics": {"watcher": {"kubeletMetrics": False}},
    "host network": {"hostNetwork": True},
    "open network policy": {"networkPolicy": ON},
    "everything": {
        "image": {"repository": "r.test/podtailor", "digest": "sha256:" + "0" * 64},
        "imagePullSecrets": [{"name": "pull"}],
        "excludeNamespaces": ["123", "true"],
        "rebalance": ON,
        "zoneHints": ON,
        "grafanaDashboard": ON,
        "priorityClassName": "system-cluster-critical",
        "podSecurityContext": {"runAsUser": None, "runAsGroup": None},
        "networkPolicy": ON | {"hooksFrom": PEERS, "metricsFrom": PEERS, "egress": [{"ports": [{"port": 443}]}]},
        "webhook": SCHEDULING,
        "watcher": SCHEDULING | {"dryRun": True, "maxProfiles": 2_000_000, "prometheus": PROMETHEUS} | KUBELETS,
    },
}
OTHER_PROJECTS_KINDS = {
    "cert-manager": {"certManager": ON},
    "existing issuer": {"certManager": ON | {"issuerRef": {"kind": "ClusterIssuer", "name": "internal"}}},
    "monitoring": {"serviceMonitor": ON | {"labels": {"release": "prometheus"}}, "prometheusRule": ON},
}


@pytest.fixture(scope="module")
def target(cluster):
    return cluster.create_namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})


def assert_accepted(cluster, objects):
    for body in objects:
        cluster.apply(body, dryRun="All", fieldValidation="Strict")
        # A Deployment that breaks Pod Security is only warned of; a test below creates its pod.
        assert not [warning for warning in cluster.warnings if "PodSecurity" not in warning]


def pod_spec(objects, process):
    return by_name(objects)["Deployment", f"podtailor-{process}"]["spec"]["template"]["spec"]


def test_helm_finds_no_fault():
    subprocess.run([binary("helm"), "lint", "--strict", CHART], check=True)


def test_every_value_is_described_in_the_schema():
    def undescribed(schema, values, path=""):
        for name in {*schema["properties"], *values}:
            field = schema["properties"].get(name, {})
            if not field.get("description"):
                yield path + name
            if "properties" in field:
                yield from undescribed(field, values[name], f"{path}{name}.")

    schema = json.loads((CHART / "values.schema.json").read_text())
    assert not list(undescribed(schema, yaml.safe_load((CHART / "values.yaml").read_text())))


def test_secrets_reach_the_watcher_as_files_and_variables():
    spec = pod_spec(render(BUILT_IN_KINDS["everything"]), "watcher")
    (container,) = spec["containers"]
    folder = container["volumeMounts"][0]["mountPath"]
    mounted = {source["secret"]["items"][0]["path"] for source in spec["volumes"][0]["projected"]["sources"]}
    assert mounted == {"prometheus-token", "prometheus-password", "prometheus-ca", "kubelet-ca"}
    assert {f"--{name}-file={folder}/{name}" for name in mounted} <= set(container["args"])
    assert "--prometheus-header=X-Key=$(PROMETHEUS_HEADER_0)" in container["args"]
    source = {"secretKeyRef": PROMETHEUS["headerSecrets"]["X-Key"]}
    assert container["env"] == [*SCHEDULING["extraEnv"], {"name": "PROMETHEUS_HEADER_0", "valueFrom": source}]


@pytest.mark.parametrize("variant", BUILT_IN_KINDS)
def test_a_variant_is_accepted_strictly(cluster, target, variant):
    assert_accepted(cluster, render(BUILT_IN_KINDS[variant], target))


@pytest.mark.parametrize("variant", OTHER_PROJECTS_KINDS)
def test_a_variant_is_accepted_strictly_by_other_projects_crds(cluster, target, other_crds, variant):
    assert_accepted(cluster, render(OTHER_PROJECTS_KINDS[variant], target))


@pytest.mark.parametrize("process", ["webhook", "watcher"])
def test_the_pods_pass_the_restricted_profile(cluster, target, process):
    spec = pod_spec(render(BUILT_IN_KINDS["everything"]), process) | {"serviceAccountName": "default"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": process}, "spec": spec}
    cluster.create(pod, target, dryRun="All")
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    with pytest.raises(RestError, match="violates PodSecurity"):
        cluster.create(pod | {"spec": spec | {"securityContext": {}}}, target, dryRun="All")


@pytest.mark.parametrize(("process", "command"), [("webhook", webhook.command), ("watcher", watcher.command)])
def test_each_process_takes_every_flag_that_the_chart_can_give(process, command):
    name, *flags = pod_spec(render(BUILT_IN_KINDS["everything"]), process)["containers"][0]["args"]
    known = {option for parameter in command.params for option in parameter.opts}
    assert name == command.name
    assert {flag.partition("=")[0] for flag in flags} - known == set()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"certmanager": ON}, "certmanager"),
        ({"excludeNamespaces": ["Prod"]}, "excludeNamespaces"),
        ({"image": {"repository": "r.test/podtailor:1.0"}}, "repository"),
        ({"certManager": {"issuerRef": {"kind": "Issuer"}}}, "name"),
        ({"webhook": {"timeoutSeconds": 31}}, "timeoutSeconds"),
        ({"watcher": {"backoff": "soon"}}, "backoff"),
        ({"hostNetwork": True, "webhook": {"port": 10250}}, "10250 is the kubelet's port"),
    ],
)
def test_a_bad_value_is_named(values, message):
    with pytest.raises(ChartError, match=message):
        render(values)


@pytest.mark.parametrize(("host_network", "port"), [(False, 10250), (True, 9443)])
def test_the_hooks_port_avoids_the_kubelets_on_the_hosts_network(host_network, port):
    container = pod_spec(render({"hostNetwork": host_network}), "webhook")["containers"][0]
    assert f"--port={port}" in container["args"]
    assert {"name": "hooks", "containerPort": port} in container["ports"]


@pytest.mark.parametrize("variant", ["cert-manager", "existing issuer"])
def test_under_cert_manager_the_names_join_up_and_the_watcher_has_no_part(variant):
    objects = render(OTHER_PROJECTS_KINDS[variant], "own")
    named = by_name(objects)
    certificate = named["Certificate", "podtailor-webhook"]["spec"]
    assert certificate["secretName"] == pod_spec(objects, "webhook")["volumes"][0]["secret"]["secretName"]
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        configuration = named[kind, "podtailor"]
        assert configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == "own/podtailor-webhook"
        service = configuration["webhooks"][0]["clientConfig"]["service"]
        assert certificate["dnsNames"] == [f"{service['name']}.{service['namespace']}.svc"]
    issuer = certificate["issuerRef"]
    assert ((issuer["kind"], issuer["name"]) in named) == (variant == "cert-manager")
    granted = {name for body in objects for rule in body.get("rules", []) for name in rule["resources"]}
    assert not granted & {"secrets", "mutatingwebhookconfigurations", "validatingwebhookconfigurations"}
    assert "--manage-certs" not in str(pod_spec(objects, "watcher"))


def keep_a_policy(cluster, namespace):
    """Stores a policy although no webhook runs."""
    cluster.delete(HOOK_CONFIGURATIONS[1])
    policy = {"apiVersion": "podtailor.io/v1alpha1", "kind": "SizingPolicy", "metadata": {"name": "kept"}, "spec": {}}
    return cluster.path(eventually(lambda: cluster.create(policy, namespace), ignoring=(RestError,)))


def assert_only_user_data_is_left(cluster, policy):
    kinds = "deploy,svc,secret,sa,pdb,role,rolebinding,clusterrole,clusterrolebinding,priorityclass"
    hooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
    assert not cluster.kubectl("get", f"{kinds},{hooks}", "-A", "-l", "app.kubernetes.io/name=podtailor", "-o", "name")
    assert "deletionTimestamp" not in cluster.get(f"{CRDS}/sizingpolicies.podtailor.io")["metadata"]
    assert cluster.find(policy)


def test_an_upgrade_updates_the_crds_and_keeps_certificates_and_an_uninstall_keeps_policies(
    cluster, namespace, tmp_path
):
    def sizing_fields():
        version = cluster.get(f"{CRDS}/sizingpolicies.podtailor.io")["spec"]["versions"][0]
        return version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]

    def certificates():
        secret = cluster.get("/api/v1/namespaces/podtailor/secrets/podtailor-self-signed")
        return secret["data"], cluster.get(HOOK_CONFIGURATIONS[0])["webhooks"][0]["clientConfig"]["caBundle"]

    older = shutil.copytree(CHART, tmp_path / "older")
    crds = list(yaml.safe_load_all((older / "files/crds.yaml").read_text()))
    for crd in crds:
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].pop("cpu", None)
    (older / "files/crds.yaml").write_text(dump_yaml(crds))

    install_chart(cluster, None, *TAKE_OVER, chart=older)
    assert "cpu" not in sizing_fields()
    policy = keep_a_policy(cluster, namespace)
    certificate_loop(cluster).reconcile()
    before = certificates()
    install_chart(cluster, {"webhook": {"timeoutSeconds": 5}})
    assert "cpu" in sizing_fields()
    assert certificates() == before
    assert all(cluster.find(path) for path in HOOK_CONFIGURATIONS)
    helm(cluster, "uninstall", "podtailor")
    assert_only_user_data_is_left(cluster, policy)


def test_manifests_install_in_one_apply_and_uninstall_in_one_delete(cluster, namespace):
    cluster.kubectl("apply", "--validate=strict", "-f", "-", stdin=dump_yaml(manifests("-n", "plain")))
    # No webhook is running, and Podtailor's own pods are created all the same.
    eventually(lambda: len(cluster.pods("plain")) == 4)
    policy = keep_a_policy(cluster, namespace)
    uninstall = dump_yaml(manifests("-n", "plain", "--no-crds", "--no-namespace"))
    cluster.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=uninstall)
    assert_only_user_data_is_left(cluster, policy)


@pytest.mark.parametrize("variant", ["self-signed", "cert-manager"])
def test_kustomize_installs_in_one_apply_and_uninstalls_by_label(cluster, namespace, request, variant):
    if variant == "cert-manager":
        request.getfixturevalue("other_crds")
    folder = str(CHART.parents[1] / "kustomize" / variant)
    cluster.kubectl("apply", "--validate=strict", "-k", folder)
    policy = keep_a_policy(cluster, namespace)
    cluster.kubectl("delete", "--ignore-not-found", "-k", folder, "-l", "app.kubernetes.io/name=podtailor")
    assert_only_user_data_is_left(cluster, policy)
    assert cluster.get("/api/v1/namespaces/podtailor")["status"]["phase"] == "Active"

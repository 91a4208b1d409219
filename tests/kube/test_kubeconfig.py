"""kubectl and Podtailor get the same files and environment, and the servers must see the same caller."""

import base64
import json
import os
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import yaml

from kube.client import connect as connect_module
from kube.client import credentials, exec_plugin
from kube.client.api import ApiError
from kube.client.connect import ConfigError, connect
from kube.client.proxies import proxy_from_environment
from lab.binaries import binary
from tests.kube.servers import FakeApiServer, Recorder, Tunnel, issue, server_tls

V1 = "client.authentication.k8s.io/v1"
# It reaches this machine, and is not a loopback address to the rules for proxies.
NOT_LOOPBACK = "0.0.0.0"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder, calls = tmp_path_factory.mktemp("pki"), []
    ca = issue(folder, "ca")
    issue(folder, "other-ca"), issue(folder, "alice", ca)
    issue(folder, "server", ca, ["127.0.0.1", NOT_LOOPBACK, "localhost", "api.test"])
    running = {name: Recorder(FakeApiServer, calls, server_tls(folder)) for name in ("dev", "prod")}
    running |= {"plain": Recorder(FakeApiServer, calls), "proxy": Recorder(Tunnel, calls)}
    running["tls_proxy"] = Recorder(Tunnel, calls, server_tls(folder))
    running["proxy"].upstreams = running["tls_proxy"].upstreams = [running["dev"].port]
    yield SimpleNamespace(folder=folder, calls=calls, ports={name: server.port for name, server in running.items()})
    for server in running.values():
        server.shutdown(), server.server_close()


class Home:
    """A user's files and environment. In any text, <dev>, <proxy> and so on stand for the servers' ports."""

    def __init__(self, servers, folder, monkeypatch):
        self.servers, self.folder, self._monkeypatch = servers, folder, monkeypatch
        self._kubectl = binary("kubectl")  # It is cached under the real HOME.
        for name in [
            variable for variable in os.environ if variable.upper().endswith("_PROXY") or variable.startswith("KUBE")
        ]:
            monkeypatch.delenv(name)
        monkeypatch.chdir(folder)
        self.set(HOME=str(folder), KUBECONFIG="kube/config")
        for path in servers.folder.iterdir():
            self.write(f"kube/{path.name}", path.read_text())

    def fill(self, text):
        for name, port in self.servers.ports.items():
            text = text.replace(f"<{name}>", str(port))
        return text

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, self.fill(value))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(self.fill(content if isinstance(content, str) else yaml.safe_dump(content)).encode())
        path.chmod(0o700)

    def by_kubectl(self, **flags):
        self.servers.calls.clear()
        command = [self._kubectl, "get", "--raw", "/who", *(f"--{key}={value}" for key, value in flags.items())]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        return None if done.returncode else self._caller()

    def by_podtailor(self, **flags):
        self.servers.calls.clear()
        connect(**flags).request("GET", "/who")
        return self._caller()

    def _caller(self):
        return {key: value for call in self.servers.calls for key, value in call.items()}

    def both(self, **flags):
        """What the servers saw, which must be the same for both."""
        seen = self.by_podtailor(**flags)
        assert seen == self.by_kubectl(**flags)
        return seen


@pytest.fixture
def home(servers, tmp_path, monkeypatch):
    return Home(servers, tmp_path, monkeypatch)


def config(cluster=None, user=None, name="dev", **top):
    server = {"server": f"https://127.0.0.1:<{name}>", "certificate-authority": "ca.crt"} | (cluster or {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"token": name} if user is None else user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"{name}-team"}}],
    } | top


def plugin(script, **fields):
    return {"exec": {"apiVersion": V1, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"} | fields}


def prints(version=V1, **status):
    return f"printf %s '{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}'"


def bearer(token):
    return {"authorization": [f"Bearer {token}"]}


@pytest.mark.parametrize(
    ("files", "flags", "server", "token"),
    [
        ("dev:prod", {}, "dev", "dev"),
        ("prod:dev", {}, "prod", "prod"),
        ("empty:missing::comment:dev:prod:dev", {}, "dev", "dev"),
        ("no-current:prod:dev", {}, "prod", "prod"),
        ("only-current:dev:prod", {}, "prod", "prod"),
        ("only-user:dev", {}, "dev", "first"),
        ("dev:only-user", {}, "dev", "dev"),
        ("dev:prod", {"context": "prod"}, "prod", "prod"),
        ("dev", {"kubeconfig": "kube/prod"}, "prod", "prod"),
        ("windows", {}, "dev", "dev"),
        ("json", {}, "dev", "dev"),
        ("", {}, "prod", "home"),
    ],
)
def test_files_are_found_and_merged(home, files, flags, server, token):
    for name, content in {
        "dev": config(),
        "prod": config(name="prod"),
        "empty": "",
        "comment": "# nothing\n",
        "no-current": config(**{"current-context": ""}),
        "only-current": {"current-context": "prod", "clusters": None, "users": None},
        "only-user": {"users": [{"name": "dev", "user": {"token": "first"}}]},
        "windows": "\ufeff" + yaml.safe_dump(config()).replace("\n", "\r\n"),
        "json": json.dumps(config(), indent="\t"),
        "../.kube/config": config({"certificate-authority": "../kube/ca.crt"}, {"token": "home"}, "prod"),
    }.items():
        home.write(f"kube/{name}", content)
    home.set(KUBECONFIG=":".join(part and f"kube/{part}" for part in files.split(":")))
    assert home.both(**flags).items() >= {"port": home.servers.ports[server], **bearer(token)}.items()
    assert connect(**flags).default_namespace == f"{server}-team"


def test_a_path_is_relative_to_the_file_that_holds_it(home):
    home.write("kube/config", config(users=[]))
    home.write("other/users", {"users": [{"name": "dev", "user": plugin("", command="./login", args=None)}]})
    home.write("other/login", f"#!/bin/sh\ntest -d kube && {prints(token='relative')}")
    home.set(KUBECONFIG="kube/config:other/users")
    assert home.both().items() >= bearer("relative").items()


ALICE = {"client-certificate": "alice.crt", "client-key": "alice.key"}
FAR = {"server": f"https://{NOT_LOOPBACK}:<dev>"}
PROXY = "http://127.0.0.1:<proxy>"
PROXIED, DIRECT = {"proxy": "http"}, {"proxy": None}
JWT = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.c2ln"  # It expires in 2100.
OIDC = {"name": "oidc", "config": {"idp-issuer-url": "https://127.0.0.1:<prod>", "client-id": "c", "id-token": JWT}}
CALLERS = {
    "token file": ({}, {"tokenFile": "token"}, {}, bearer("in-file")),
    "token and file": ({}, {"token": "t", "tokenFile": "token"}, {}, bearer("in-file")),
    "token and missing file": ({}, {"token": "t", "tokenFile": "missing"}, {}, bearer("t")),
    "password": ({}, {"username": "a", "password": "b"}, {}, {"authorization": ["Basic YTpi"]}),
    "certificate": ({}, ALICE, {}, {"certificate": "alice", "authorization": None}),
    "oidc": ({}, {"auth-provider": OIDC}, {}, bearer(JWT)),
    "impersonation": (
        {},
        {"token": "t", "as": "zoë", "as-uid": "7", "as-groups": ["a", "b,c"], "as-user-extra": {"x.io/k": ["1", "2"]}},
        {},
        {"impersonate-user": ["zoë"], "impersonate-uid": ["7"], "impersonate-group": ["a", "b,c"]},
    ),
    "plugin": ({}, plugin(prints(token="p")), {}, bearer("p")),
    "plugin's env": ({}, plugin('eval "$A"', env=[{"name": "A", "value": prints(token="e")}]), {}, bearer("e")),
    "token beats plugin": ({}, {"token": "t", **plugin("exit 1")}, {}, bearer("t")),
    "certificate beats plugin": ({}, ALICE | plugin("exit 1"), {}, {"certificate": "alice"}),
    "server name": ({"tls-server-name": "api.test"}, None, {}, {"sni": "api.test"}),
    "insecure": ({"certificate-authority": None, "insecure-skip-tls-verify": True}, None, {}, bearer("dev")),
    "pinned leaf": ({"certificate-authority": "server.crt"}, None, {}, bearer("dev")),
    "system CAs": ({"certificate-authority": None}, None, {"SSL_CERT_FILE": "kube/ca.crt"}, bearer("dev")),
    "no token without TLS": ({"server": "http://127.0.0.1:<plain>"}, None, {}, {"authorization": None}),
    "no scheme": ({"server": "127.0.0.1:<plain>"}, None, {}, {"authorization": None}),
    "proxy-url": ({"proxy-url": PROXY, "tls-server-name": "api.test"}, None, {"NO_PROXY": "*"}, PROXIED),
    "proxy login": ({"proxy-url": "http://a:b%40@127.0.0.1:<proxy>"}, None, {}, {"login": "Basic YTpiQA=="}),
    "TLS proxy": ({"proxy-url": "https://127.0.0.1:<tls_proxy>"}, None, {}, PROXIED),
    "SOCKS": (
        {"server": "https://localhost:<dev>", "proxy-url": "socks5://127.0.0.1:<proxy>"},
        {"token": "t", "as": "a", "as-groups": ["b", "c"]},
        {},
        {"proxy": "socks", "host": "localhost"},
    ),
    "HTTPS_PROXY": (FAR, None, {"HTTPS_PROXY": PROXY, "https_proxy": "http://127.0.0.1:<plain>"}, PROXIED),
    "https_proxy": (FAR, None, {"https_proxy": "127.0.0.1:<proxy>"}, PROXIED),
    "other variables": (FAR, None, {"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}, DIRECT),
    "loopback": ({}, None, {"HTTPS_PROXY": PROXY}, DIRECT),
    "localhost": ({"server": "https://localhost:<dev>"}, None, {"HTTPS_PROXY": PROXY}, DIRECT),
    "NO_PROXY range": (FAR, None, {"HTTPS_PROXY": PROXY, "NO_PROXY": "a.test, 0.0.0.0/8"}, DIRECT),
    "NO_PROXY port": (FAR, None, {"HTTPS_PROXY": PROXY, "no_proxy": "0.0.0.0:<dev>"}, DIRECT),
    "NO_PROXY other port": (FAR, None, {"HTTPS_PROXY": PROXY, "NO_PROXY": "0.0.0.0:1"}, PROXIED),
}


@pytest.mark.parametrize(("cluster", "user", "environment", "expected"), CALLERS.values(), ids=CALLERS)
def test_the_server_sees_the_same_caller(home, cluster, user, environment, expected):
    home.write("kube/config", config(cluster, user))
    home.write("kube/token", "in-file\r\n")
    home.set(**environment)
    seen = home.both()
    assert {key: seen.get(key) for key in expected} == expected


def test_certificates_as_data_and_from_a_plugin(home):
    pem = {name: (home.folder / "kube" / name).read_text() for name in ("ca.crt", "alice.crt", "alice.key")}
    data = {name: base64.b64encode(text.encode()).decode() for name, text in pem.items()}
    cluster = {"certificate-authority": None, "certificate-authority-data": data["ca.crt"]}
    for user in (
        {"client-certificate-data": data["alice.crt"], "client-key-data": data["alice.key"]},
        plugin(prints(clientCertificateData=pem["alice.crt"], clientKeyData=pem["alice.key"])),
    ):
        home.write("kube/config", config(cluster, user))
        assert home.both()["certificate"] == "alice"


def test_a_plugin_is_told_the_same_of_the_cluster(home):
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    script = f'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> told; {prints(token="p")}'
    home.write("kube/config", config({"extensions": extensions}, plugin(script, provideClusterInfo=True)))
    home.both()
    ours, theirs = map(json.loads, filter(None, (home.folder / "told").read_text().splitlines()))
    assert ours == theirs


REFUSED = {
    "missing plugin": (config(user=plugin("", command="no-such", installHint="Install it.")), "no-such.*Install it"),
    "failing plugin": (config(user=plugin("echo log in again >&2; exit 3")), "exit code 3. log in again"),
    "garbled plugin": (config(user=plugin("echo hello")), "did not print an ExecCredential"),
    "empty plugin": (config(user=plugin(prints())), "neither a token nor"),
    "plugin's version": (config(user=plugin(prints(f"{V1}beta1", token="p"))), "answered in .*v1beta1"),
    "no terminal": (config(user=plugin(prints(token="p"), interactiveMode="Always")), "needs a terminal"),
    "missing token file": (config(user={"tokenFile": "missing"}), "kube/missing: No such file"),
    "line break in token": (config(user={"token": "a\nb"}), "a header cannot carry"),
    "groups of nobody": (config(user={"token": "t", "as-groups": ["a"]}), "set `as`"),
    "wrong key": (config(user=ALICE | {"client-key": "ca.key"}), "not a PEM pair"),
    "other CA": (config({"certificate-authority": "other-ca.crt"}), "certificate verify failed"),
    "wrong name": (config({"tls-server-name": "other.test"}), "not valid for 'other.test'"),
    "missing CA": (config({"certificate-authority": "missing"}), "cannot read certificate-authority"),
    "CA is no PEM": (config({"certificate-authority": "config"}), "not a PEM certificate"),
    "CA and insecure": (config({"insecure-skip-tls-verify": True}), "both set"),
    "proxy's scheme": (config({"proxy-url": "ftp://127.0.0.1:<proxy>"}), "use http, https or socks5"),
    "no proxy there": (config({"proxy-url": "http://a:b@127.0.0.1:<plain>"}), "through the proxy 127.0.0.1"),
    "unknown context": (config(**{"current-context": "gone"}), "none of its contexts is named 'gone'"),
    "twice one name": (config(users=[{"name": "dev", "user": {"token": "t"}}] * 2), "2 users are named 'dev'"),
    "no YAML": ("a: [", "kube/config"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_kubectl_refuses_is_an_error_that_names_the_cause(home, content, cause):
    home.write("kube/config", content)
    assert home.by_kubectl() is None
    with pytest.raises((ConfigError, ApiError), match=cause):
        home.by_podtailor()
    assert not any("path" in call for call in home.servers.calls)


@pytest.mark.parametrize(
    ("status", "runs"),
    [
        ({"token": "p"}, 1),
        ({"token": "p", "expirationTimestamp": "2100-01-01T00:00:00Z"}, 1),
        ({"token": "p", "expirationTimestamp": "2000-01-01T00:00:00Z"}, 2),
        ({"token": "revoked"}, 2),
    ],
)
def test_a_plugin_runs_again_once_its_token_has_expired_or_is_refused(home, status, runs):
    home.write("kube/config", config(user=plugin(f"echo >> runs; {prints(**status)}")))
    api = connect()
    for _ in range(2):
        try:
            api.request("GET", "/who")
        except ApiError as error:
            assert error.status == 401  # noqa: PT017
    assert (home.folder / "runs").read_text() == "\n" * runs


def test_a_plugin_that_hangs_is_stopped_and_threads_share_its_one_timeout(home, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 0.5)
    home.write("kube/config", config(user=plugin(f"[ -e fixed ] || exec sleep 600; {prints(token='p')}")))
    api, threads = connect(), 8
    runs, waiting = [], threading.Semaphore(0)

    class CountedFuture(Future):
        def result(self):
            waiting.release()
            return super().result()

    def run_once_the_others_wait(*arguments):
        runs.append(len(runs) or all(waiting.acquire(timeout=30) for _ in range(threads - 1)))
        return exec_plugin.run_plugin(*arguments)

    monkeypatch.setattr(credentials, "Future", CountedFuture)
    monkeypatch.setattr(credentials, "run_plugin", run_once_the_others_wait)
    with ThreadPoolExecutor(threads) as pool:
        requests = [pool.submit(api.request, "GET", "/who") for _ in range(threads)]
    assert all("plugin sh did not finish in 0.5 s" in str(request.exception()) for request in requests)
    assert runs == [True]

    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 60)
    home.write("fixed", "")
    api.request("GET", "/who")
    assert home.servers.calls[-1].items() >= bearer("p").items()


def test_in_a_pod_it_follows_the_service_account(home, monkeypatch):
    monkeypatch.setattr(connect_module, "SERVICE_ACCOUNT", home.folder / "kube")
    home.write("kube/namespace", "tools"), home.write("kube/token", "old")
    home.set(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT="<prod>")
    api = connect()
    home.write("kube/token", "rotated")
    api.request("GET", "/who")
    assert home.servers.calls[-1].items() >= {"port": home.servers.ports["prod"], **bearer("rotated")}.items()
    assert api.default_namespace == "tools"
    with pytest.raises(ConfigError, match="no kubeconfig at missing"):
        connect("missing")
    home.write("kube/config", config())
    assert home.by_podtailor()["port"] == home.servers.ports["dev"]


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.corp.test", "corp.test", True),
        ("corp.test", "CORP.test", True),
        ("corp.test", ".corp.test", False),
        ("api.corp.test", "*.corp.test", True),
        ("apicorp.test", "corp.test", False),
        ("corp.test", "corp.test:443", True),
        ("corp.test:6443", "corp.test:443", False),
        ("192.0.2.1", "2.1", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[::1]", "", True),
        ("corp.test", ",", False),
    ],
)
def test_no_proxy(server, no_proxy, direct):
    proxy = proxy_from_environment(f"https://{server}", {"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": no_proxy})
    assert proxy == ("" if direct else "http://proxy.test")

"""Reads /metrics/cadvisor straight from a kubelet.

A node is not trusted. It gets a short-lived token of a ServiceAccount whose only right is `nodes/metrics`, never the
watcher's own credentials, and whatever it sends is bounded in time and in size.
"""

import contextlib
import functools
import gzip
import http.client
import ipaddress
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from kube.cadvisor import Readings
from kube.client.api import Api, ApiError
from kube.nodes import Node
from kube.times import MINUTE

READER_ACCOUNT = "podtailor-kubelet-reader"
TOKEN_SECONDS = 10 * MINUTE  # The shortest that the API server issues.
TOKEN_RETRY = 10
CONNECT_SECONDS, ANSWER_SECONDS = 5, 20
MAX_BODY = 32 * 2**20
_CHUNK = 2**15


class CgroupSourceError(Exception):
    """A source gave no figures. `reason` is one word for a condition, and the message says what to do."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class _Token(NamedTuple):
    renew_at: float = 0
    text: str = ""
    error: str = ""


class _TokenStatus(msgspec.Struct):
    token: str


class _TokenRequest(msgspec.Struct):
    status: _TokenStatus


def kubelet_tls(authority: bytes | None, verify: bool = True) -> ssl.SSLContext:
    """Trusts the PEM certificates in `authority`, or else the system's. Raises ssl.SSLError or ValueError."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority is not None:
        tls.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
    else:
        tls.load_default_certs()
    return tls


class Kubelets:
    def __init__(self, api: Api, own_namespace: str, tls: ssl.SSLContext, timeout: float = ANSWER_SECONDS) -> None:
        self._api, self._namespace, self._tls, self._timeout = api, own_namespace, tls, timeout
        self._token = _Token()

    def read(self, node: Node, into: Readings) -> None:
        """Raises CgroupSourceError."""
        address, kubelet = _address(node), f"the kubelet of node {node.name}"
        headers = {"Authorization": f"Bearer {self._reader_token()}", "Accept": "text/plain", "Accept-Encoding": "gzip"}
        connection = http.client.HTTPSConnection(address, node.kubelet_port, timeout=CONNECT_SECONDS, context=self._tls)
        try:
            with contextlib.closing(connection), _deadline(connection, self._timeout):
                connection.request("GET", "/metrics/cadvisor", headers=headers)
                with connection.getresponse() as response:
                    self._check_status(kubelet, response.status)
                    into.add_text(_chunks(response))
        except ssl.SSLCertVerificationError as error:
            raise CgroupSourceError(
                "CertificateNotVerified",
                f"the certificate of {kubelet} cannot be verified ({error.verify_message}); give the watcher "
                "--kubelet-ca-file (chart: watcher.kubeletCaSecret), or, if the kubelets sign their own certificates, "
                "--kubelet-insecure-tls (chart: watcher.kubeletInsecureTls)",
            ) from error
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, http.client.HTTPException) as error:
            cause = str(error) if type(error) is ValueError else type(error).__name__
            raise CgroupSourceError(
                "BadAnswer", f"what {kubelet} sent is not cAdvisor's metrics ({cause}); check that node"
            ) from error
        except OSError as error:
            raise CgroupSourceError(
                "KubeletUnreachable",
                f"{kubelet} does not answer at {address} port {node.kubelet_port} ({error.strerror or error}); "
                "let the watcher reach that port, or give it --prometheus-url",
            ) from error

    def _check_status(self, kubelet: str, status: int) -> None:
        if status in (401, 403):
            raise CgroupSourceError(
                "KubeletRefused",
                f"{kubelet} refused the ServiceAccount {self._namespace}/{READER_ACCOUNT} (HTTP {status}); grant it "
                "nodes/metrics and turn on the kubelet's webhook authentication, or give the watcher --prometheus-url",
            )
        if status != 200:
            raise ValueError(f"HTTP {status}")

    def _reader_token(self) -> str:
        token = self._token
        if time.monotonic() >= token.renew_at:
            path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{READER_ACCOUNT}/token"
            try:
                answer = self._api.request("POST", path, {"spec": {"expirationSeconds": TOKEN_SECONDS}})
                issued = msgspec.json.decode(answer, type=_TokenRequest)
                token = _Token(time.monotonic() + TOKEN_SECONDS / 2, issued.status.token)
            except (ApiError, msgspec.DecodeError) as error:
                token = _Token(time.monotonic() + TOKEN_RETRY, error=str(error))
            self._token = token
        if not token.text:
            raise CgroupSourceError(
                "NoToken",
                f"the watcher gets no token for the ServiceAccount {self._namespace}/{READER_ACCOUNT} ({token.error}); "
                "apply this release's manifests, which make that account, or give the watcher --prometheus-url",
            )
        return token.text


def has_kubelet_address(node: Node | None) -> bool:
    """A node writes its own address, so one that can be no node's, such as a link-local one, is never dialled."""
    return node is not None and 0 < node.kubelet_port < 2**16 and _can_be_a_nodes(node.address)


@functools.lru_cache(maxsize=8192)  # It is asked for each pod in each round of samples.
def _can_be_a_nodes(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return not (address.is_link_local or address.is_multicast or address.is_unspecified)


def _address(node: Node) -> str:
    if not has_kubelet_address(node):
        raise CgroupSourceError(
            "NoKubeletAddress",
            f"node {node.name} gives no usable IP address and port for its kubelet; give the watcher --prometheus-url",
        )
    return node.address


@contextlib.contextmanager
def _deadline(connection: http.client.HTTPSConnection, seconds: float) -> Iterator[None]:
    """Connects, and cuts the connection after `seconds`. A socket's own timeout starts again with every byte."""
    connection.connect()
    connection.sock.settimeout(seconds)
    passed = threading.Event()

    def cut(connected: socket.socket) -> None:
        passed.set()
        with contextlib.suppress(OSError):
            connected.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, cut, [connection.sock])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if passed.is_set():
            raise TimeoutError("timed out")


def _chunks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    body = gzip.GzipFile(fileobj=response) if response.getheader("Content-Encoding") == "gzip" else response
    size = 0
    while chunk := body.read(_CHUNK):
        size += len(chunk)
        if size > MAX_BODY:
            raise ValueError(f"it is longer than {MAX_BODY // 2**20} MiB")
        yield chunk

"""Keeps the self-signed certificates in their Secret, and the hooks trusting them."""

import logging
import time
from collections.abc import Callable, Iterable

import msgspec

from certs.renewal import BUNDLE_FILE, renew
from kube.client.api import STRATEGIC_PATCH, Api, ApiError
from kube.objects import Wire
from kube.resources import MUTATING_HOOKS, SECRETS, VALIDATING_HOOKS
from watcher.runtime.controller import Reconciler

log = logging.getLogger(__name__)

HOOK_PATHS = (MUTATING_HOOKS.path(name="podtailor"), VALIDATING_HOOKS.path(name="podtailor"))
# The longest that a wiped bundle stays wiped.
CHECK_SECONDS = 10.0
RETRY_SECONDS = 1.0


class _Version(Wire, frozen=True):
    resource_version: str


class _Secret(Wire, frozen=True):
    metadata: _Version
    data: dict[str, bytes] = {}


class _Service(Wire, frozen=True):
    namespace: str
    name: str


class _ClientConfig(Wire, frozen=True):
    service: _Service | None = None
    ca_bundle: bytes = b""


class _Hook(Wire, frozen=True):
    name: str
    client_config: _ClientConfig


class _Configuration(Wire, frozen=True):
    metadata: _Version
    webhooks: list[_Hook] = []


class CertificateController(Reconciler[str]):
    """Every write names the version that it read, so any number of these agree on one authority."""

    needs_caches = False

    def __init__(
        self, api: Api, namespace: str, secret: str, service: str, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__()
        self._api = api
        self._secret_name = secret
        self._service = _Service(namespace, service)
        self._hosts = [f"{service}.{namespace}.svc"]
        self._clock = clock

    def resync(self) -> Iterable[str]:
        return [self._secret_name]

    def reconcile(self, key: str = "") -> float:
        try:
            # Read before the Secret, so that a bundle from a newer Secret is never overwritten with an older one.
            configurations = self._read_configurations()
            bundle = self._renew(
                [hook for configuration in configurations.values() for hook in self._our_hooks(configuration)]
            )
            for path, configuration in configurations.items():
                self._publish(path, configuration, bundle)
        except ApiError as error:
            if error.status == 409:
                return RETRY_SECONDS
            log.warning("cannot keep the certificates", extra={"error": str(error)})
            return CHECK_SECONDS
        # An install creates the hooks last.
        return CHECK_SECONDS if len(configurations) == len(HOOK_PATHS) else RETRY_SECONDS

    def _read_configurations(self) -> dict[str, _Configuration]:
        bodies = {path: self._api.get(path) for path in HOOK_PATHS}
        return {path: msgspec.json.decode(body, type=_Configuration) for path, body in bodies.items() if body}

    def _our_hooks(self, configuration: _Configuration) -> list[_Hook]:
        return [hook for hook in configuration.webhooks if hook.client_config.service == self._service]

    def _renew(self, hooks: list[_Hook]) -> bytes:
        """Brings the Secret up to date, and returns the bundle that is stored in it."""
        path = SECRETS.path(self._service.namespace, self._secret_name)
        secret = msgspec.json.decode(self._api.get(path) or self._create_secret(), type=_Secret)
        renewal = renew(secret.data, [hook.client_config.ca_bundle for hook in hooks], self._hosts, self._clock())
        if renewal.reasons:
            self._api.patch(path, {"metadata": secret.metadata, "data": renewal.files})
            log.info("certificates renewed", extra={"secret": self._secret_name, "why": "; ".join(renewal.reasons)})
        return renewal.files[BUNDLE_FILE]

    def _create_secret(self) -> bytes:
        # Unlike a POST, an apply carries the name in its path, so the right to create can be limited to that name.
        metadata = {"namespace": self._service.namespace, "name": self._secret_name}
        return self._api.apply(SECRETS, {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})

    def _publish(self, path: str, configuration: _Configuration, bundle: bytes) -> None:
        stale = [hook.name for hook in self._our_hooks(configuration) if hook.client_config.ca_bundle != bundle]
        if stale:
            hooks = [{"name": name, "clientConfig": {"caBundle": bundle}} for name in stale]
            self._api.patch(path, {"metadata": configuration.metadata, "webhooks": hooks}, STRATEGIC_PATCH)
            log.info("CA bundle published", extra={"hooks": ", ".join(stale)})

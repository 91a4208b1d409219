"""A small JSON client for the API server. It shares no code with the product, so that it can judge it."""

import json
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import urllib3

Json = dict[str, Any]
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}


class RestError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


UNAVAILABLE = (RestError, urllib3.exceptions.HTTPError)


class Rest:
    """Objects are plain dicts, and are addressed by their path: /api/v1/namespaces/shop/pods/web."""

    def __init__(self, url: str, token: str, ca_pem: str) -> None:
        self.url = url
        self.warnings: list[str] = []  # Those of the latest answer.
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.PoolManager(
            maxsize=32,
            ssl_context=ssl.create_default_context(cadata=ca_pem),
            retries=urllib3.Retry(2, connect=0, allowed_methods=["GET"], respect_retry_after_header=False),
            timeout=70,
        )
        self._resources: dict[tuple[str, str], Json] = {}

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json", **query: object
    ) -> Any:
        response = self._pool.request(
            method,
            self.url + path + ("?" + urlencode(query) if query else ""),
            body=None if body is None else json.dumps(body),
            headers={**self._authorization, "Content-Type": content_type},
        )
        self.warnings = response.headers.getlist("Warning")
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer = response.json() if is_json else response.data.decode()
        if response.status >= 400:
            raise RestError(response.status, answer.get("message", "") if isinstance(answer, dict) else answer)
        return answer

    def get(self, path: str, **query: object) -> Any:
        return self.request("GET", path, None, "application/json", **query)

    def find(self, path: str) -> Json | None:
        """The object, or None if there is none."""
        return self._unless_missing("GET", path, {})

    def items(self, path: str, **query: object) -> list[Json]:
        return list(self.get(path, **query)["items"])

    def create(self, body: Json, namespace: str | None = None, **query: object) -> Json:
        return dict(self.request("POST", self.collection(body, namespace), body, "application/json", **query))

    def apply(self, body: Json, namespace: str | None = None, **query: object) -> Json:
        return self.patch(self.path(body, namespace), body, "apply", fieldManager="lab", force="true", **query)

    def patch(self, target: str | Json, change: object, kind: str = "merge", **query: object) -> Json:
        return dict(self.request("PATCH", self.path(target), change, PATCH_TYPES[kind], **query))

    def delete(self, target: str | Json, **query: object) -> None:
        """Deletes an object or a collection. One that is gone already is no error."""
        self._unless_missing("DELETE", self.path(target), query)

    def watch(self, path: str, **query: object) -> Iterator[Json]:
        """Watch events, until the server ends the stream (see `timeoutSeconds`)."""
        url = f"{self.url}{path}?{urlencode({'watch': 'true', **query})}"
        with self._pool.request("GET", url, headers=self._authorization, preload_content=False) as response:
            if response.status >= 400:
                raise RestError(response.status, response.data.decode())
            yield from map(json.loads, response)

    def path(self, target: str | Json, namespace: str | None = None) -> str:
        if isinstance(target, str):
            return target
        return f"{self.collection(target, namespace)}/{target['metadata']['name']}"

    def collection(self, body: Json, namespace: str | None = None) -> str:
        version, kind = body["apiVersion"], body["kind"]
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, kind) not in self._resources:
            served = self.get(group)["resources"]
            self._resources |= {
                (version, resource["kind"]): resource for resource in served if "/" not in resource["name"]
            }
        resource = self._resources[version, kind]
        if resource["namespaced"]:
            group += f"/namespaces/{namespace or body['metadata'].get('namespace', 'default')}"
        return f"{group}/{resource['name']}"

    def _unless_missing(self, method: str, path: str, query: dict[str, object]) -> Json | None:
        try:
            return dict(self.request(method, path, None, "application/json", **query))
        except RestError as error:
            if error.status == 404:
                return None
            raise

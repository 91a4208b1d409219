"""Decides what the self-signed Secret should hold next.

An authority is replaced in three moves, so that the API server trusts whatever a replica serves at any moment:
trust the new one as well; `OVERLAP` later, serve from it; `OVERLAP` after that, stop trusting the old one.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from certs.folder import CERTIFICATE_FILE, KEY_FILE
from certs.issuing import BACKDATE, KeyPair, alternative_names, new_authority, new_serving_pair

BUNDLE_FILE = "ca.crt"
AUTHORITY_KEY_FILE = "ca.key"
# Far longer than an API server takes to see a new bundle, or a kubelet to refresh a mounted Secret.
OVERLAP = timedelta(hours=1)

Files = Mapping[str, bytes]


class Renewal(NamedTuple):
    files: Files
    reasons: list[str]


def renew(stored: Files, published: Sequence[bytes], hosts: Sequence[str], now: float) -> Renewal:
    """`published` is the bundle that each hook has now. With no reasons, nothing needs writing."""
    reasons = []
    trusted = _current(stored.get(BUNDLE_FILE, b""), now)
    authority = _pair(trusted, stored.get(AUTHORITY_KEY_FILE, b""))
    if authority is None or _is_old(authority.certificate, now):
        reasons.append("the authority is two thirds through its life" if authority else "there is no usable authority")
        authority = new_authority(now)
        # If the Secret was emptied, the replicas still serve what only the hooks' own bundles vouch for.
        in_use = [certificate for bundle in published for certificate in _current(bundle, now)]
        trusted = list(dict.fromkeys([authority.certificate, *trusted, *in_use]))

    serving = _pair(_current(stored.get(CERTIFICATE_FILE, b""), now), stored.get(KEY_FILE, b""))
    if serving is None or not _is_valid(serving.certificate, trusted, hosts):
        reasons.append("there is no usable serving certificate")
        serving = new_serving_pair(authority, hosts, now)
    elif not _signed_by(serving.certificate, authority.certificate):
        if _has_settled(authority.certificate, now) and all(
            authority.certificate_pem in bundle for bundle in published
        ):
            reasons.append("the hooks now trust the new authority")
            serving = new_serving_pair(authority, hosts, now)
    elif _is_old(serving.certificate, now):
        reasons.append("the serving certificate is two thirds through its life")
        serving = new_serving_pair(authority, hosts, now)
    elif len(trusted) > 1 and _has_settled(serving.certificate, now):
        reasons.append("nothing is served from the old authority any more")
        trusted = [authority.certificate]

    files = {
        BUNDLE_FILE: b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in trusted),
        AUTHORITY_KEY_FILE: authority.key_pem,
        CERTIFICATE_FILE: serving.certificate_pem,
        KEY_FILE: serving.key_pem,
    }
    return Renewal(files, reasons)


def _current(pem: bytes, now: float) -> list[x509.Certificate]:
    try:
        return [
            certificate
            for certificate in x509.load_pem_x509_certificates(pem)
            if certificate.not_valid_after_utc.timestamp() > now
        ]
    except ValueError:
        return []


def _pair(certificates: Iterable[x509.Certificate], key_pem: bytes) -> KeyPair | None:
    try:
        key = serialization.load_pem_private_key(key_pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        return None
    return next(
        (KeyPair(certificate, key) for certificate in certificates if certificate.public_key() == key.public_key()),
        None,
    )


def _is_valid(serving: x509.Certificate, trusted: Sequence[x509.Certificate], hosts: Sequence[str]) -> bool:
    names_hosts = any(extension.value == alternative_names(hosts) for extension in serving.extensions)
    return names_hosts and any(_signed_by(serving, authority) for authority in trusted)


def _signed_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _is_old(certificate: x509.Certificate, now: float) -> bool:
    start, end = certificate.not_valid_before_utc.timestamp(), certificate.not_valid_after_utc.timestamp()
    return now > start + (end - start) * 2 / 3


def _has_settled(certificate: x509.Certificate, now: float) -> bool:
    return now >= (certificate.not_valid_before_utc + BACKDATE + OVERLAP).timestamp()

"""The certificate by which a server knows this client."""

import os
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen

_PEM = b"-----BEGIN"
_DAYS = 20 * 365


@frozen
class Identity:
    certificates: list[x509.Certificate]
    """Its own, and then those that have signed it."""
    key: RSAPrivateKey
    uri: str
    path: Path


def certificates_in(path: Path) -> list[x509.Certificate]:
    try:
        if _PEM in (data := path.read_bytes()):
            return x509.load_pem_x509_certificates(data)
        return [x509.load_der_x509_certificate(data)]
    except (ValueError, OSError):
        message = f"no certificate can be read from {path}"
        raise mistake("bad-setting", message, hint="it must be in PEM or DER form") from None


def identity_in(path: Path, key_path: Path, password: str | None) -> Identity:
    certificates = certificates_in(path)
    try:
        data = key_path.read_bytes()
        is_pem = _PEM in data
        load = serialization.load_pem_private_key if is_pem else serialization.load_der_private_key
        key = load(data, password.encode() if password else None)
    except (ValueError, TypeError, OSError):
        hint = "name it with `key_file`; a locked key needs `key_password`"
        raise mistake("bad-setting", f"no key can be read from {key_path}", hint=hint) from None
    uris = [
        uri
        for extension in certificates[0].extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)
    ]
    if not (isinstance(key, RSAPrivateKey) and uris):
        hint = "it needs an RSA key, and a URI among its subject's alternative names"
        raise mistake("bad-setting", f"{path} is no certificate for OPC UA", hint=hint)
    if key.public_key() != certificates[0].public_key():
        raise mistake("bad-setting", f"{key_path} is not the key of {path}", hint="name its own")
    return Identity(certificates, key, uris[0], path)


def own_identity() -> Identity:
    """It is made once for each user, away from projects, which are shared and copied."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "tidegate", "opcua")
    try:
        if not folder.exists():
            _make(folder)
    except OSError as error:
        message = f"cannot keep a certificate in {folder}: {error.strerror}"
        raise mistake("bad-setting", message, hint="set `cert_file` and `key_file`") from None
    return identity_in(folder / "client.der", folder / "key.pem", None)


def _make(folder: Path) -> None:
    host, key = socket.gethostname(), cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{host}:tidegate"), x509.DNSName(host)]
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    certificate = cert_gen.generate_self_signed_app_certificate(
        key, f"Tidegate@{host}"[:64], {"organizationName": "Tidegate"}, names, uses, _DAYS
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        private = Path(scratch, folder.name)
        private.mkdir(0o700)
        (private / "key.pem").touch(0o600)
        (private / "key.pem").write_bytes(cert_gen.dump_private_key_as_pem(key))
        (private / "client.der").write_bytes(certificate.public_bytes(serialization.Encoding.DER))
        with suppress(OSError):  # Another process was quicker, and its pair stands.
            private.rename(folder)

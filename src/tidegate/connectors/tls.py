"""TLS for clients. The server's certificate and its name are always checked."""

import ssl
from pathlib import Path

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.fence import admitted
from tidegate.connectors.settings import Tls, revealed
from tidegate.diagnostics import mistake

TRUST_HINT = "name its authority with `ca_file`, and use the host name that the certificate has"


def certificate_paths(settings: Tls, base: Path) -> dict[str, Path]:
    """Return the files that the settings name, which all exist."""
    paths = {
        name: base / Path(path).expanduser() for name, path in settings.certificate_files().items()
    }
    for name, path in paths.items():
        admitted(path.parent)  # A key may be used, though not read as data.
        if not path.is_file():
            hint = "a relative path starts from the project's folder"
            raise mistake("bad-setting", f"`{name}` names {path}, which is no file", hint=hint)
    if "key_file" in paths and "cert_file" not in paths:
        raise mistake("bad-setting", "`key_file` is set without `cert_file`", hint="set both")
    return paths


def client_context(settings: Tls, base: Path) -> ssl.SSLContext:
    paths = certificate_paths(settings, base)
    # With None for a password, OpenSSL would ask for one on the terminal.
    password = revealed(settings.key_password) or ""
    try:
        context = ssl.create_default_context(cafile=paths.get("ca_file"))
        if "cert_file" in paths:
            context.load_cert_chain(paths["cert_file"], paths.get("key_file"), password)
    except OSError as error:
        raise mistake(
            "bad-setting",
            f"the files of {', '.join(f'`{name}`' for name in paths)} cannot be loaded: {error}",
            hint="each must be in PEM form, and a locked key needs `key_password`",
        ) from None
    return context


def context_if_secure(settings: Tls, base: Path) -> ssl.SSLContext | None:
    return client_context(settings, base) if settings.is_secure else None


def denial(error: BaseException, place: str) -> DeniedError | None:
    """Return what a failure of TLS means, if trying again cannot mend it."""
    if isinstance(error, ssl.SSLCertVerificationError):
        message = f"the certificate of {place} is not trusted: {error.verify_message}"
        return DeniedError(message, TRUST_HINT)
    reason = getattr(error, "reason", None) if isinstance(error, ssl.SSLError) else None
    if reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason):
        message = f"{place} refused the client certificate ({reason.lower()})"
        return DeniedError(message, "name one that it trusts, with `cert_file` and `key_file`")
    cause = error.__cause__ or error.__context__
    return denial(cause, place) if cause else None

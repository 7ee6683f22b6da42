"""Choosing among a server's endpoints, and deciding whether it is the server that was meant."""

from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

from asyncua import ua
from asyncua.crypto import security_policies as policies
from asyncua.crypto.truststore import basic_ca_validator
from asyncua.crypto.uacrypto import x509_from_der
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.x509 import verification

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.opcua.identity import Identity, certificates_in, identity_in, own_identity
from tidegate.connectors.opcua.settings import OpcUa
from tidegate.connectors.settings import revealed
from tidegate.connectors.tls import certificate_paths

_MODES = {
    "encrypt": ua.MessageSecurityMode.SignAndEncrypt,
    "sign": ua.MessageSecurityMode.Sign,
    "none": ua.MessageSecurityMode.None_,
}
_POLICIES = (
    policies.SecurityPolicyAes256Sha256RsaPss,
    policies.SecurityPolicyAes128Sha256RsaOaep,
    policies.SecurityPolicyBasic256Sha256,
)
"""From the strongest. Those on SHA-1 are withdrawn."""


class Security:
    def __init__(self, settings: OpcUa, base: Path) -> None:
        self._settings, self._place = settings, settings.address.place
        paths = certificate_paths(settings, base)
        self._authorities = certificates_in(paths["ca_file"]) if "ca_file" in paths else []
        self.identity: Identity | None = None
        if own := paths.get("cert_file"):
            password = revealed(settings.key_password)
            self.identity = identity_in(own, paths.get("key_file", own), password)
        elif settings.security != "none":
            self.identity = own_identity()

    def policy_for(self, endpoints: Sequence[ua.EndpointDescription]) -> policies.SecurityPolicy:
        """The list comes unsigned, so nothing in it can lower what the settings ask for."""
        mode = _MODES[self._settings.security]
        offered = {each.SecurityPolicyUri: each for each in endpoints if each.SecurityMode == mode}
        if self.identity is None and offered:
            return policies.SecurityPolicyNone()  # type: ignore[no-untyped-call]
        policy = next((each for each in _POLICIES if each.URI in offered), None)
        if self.identity is None or policy is None:
            raise self._not_offered(endpoints)
        server = self._trusted(offered[policy.URI].ServerCertificate)
        own, *issuers = self.identity.certificates
        return policy(server, own, self.identity.key, mode, host_cert_chain=issuers)

    def _not_offered(self, endpoints: Sequence[ua.EndpointDescription]) -> DeniedError:
        usable = {policies.SecurityPolicyNone.URI, *(each.URI for each in _POLICIES)}
        modes = {each.SecurityMode for each in endpoints if each.SecurityPolicyUri in usable}
        others = " or ".join(f'`security = "{n}"`' for n, mode in _MODES.items() if mode in modes)
        return DeniedError(
            f'the server at {self._place} does not offer `security = "{self._settings.security}"`',
            "enable that on the server, with Basic256Sha256 or a later policy"
            + (f"; or set {others}" if others else ""),
        )

    def _trusted(self, der: bytes | None) -> x509.Certificate:
        try:
            certificate: x509.Certificate = x509_from_der(der or b"\0")  # type: ignore[no-untyped-call]
        except ValueError:
            raise ConnectionError("the server's certificate cannot be read") from None
        fingerprint, pinned = certificate.fingerprint(SHA256()).hex(), self._settings.fingerprint
        if pinned:
            problem = None if pinned == fingerprint else "it is not the one of `fingerprint`"
        elif self._authorities:
            problem = self._fault_in(certificate)
        else:
            problem = "neither `fingerprint` nor `ca_file` is set"
        if problem:
            raise DeniedError(
                f"the certificate of {self._place} is not trusted: {problem}",
                f"it is made out to {certificate.subject.rfc4514_string()}; if that server shows "
                f'the same digits, set fingerprint = "{fingerprint}"',
            )
        return certificate

    def _fault_in(self, certificate: x509.Certificate) -> str | None:
        """OPC UA's certificates do not follow the web's profile, so only the essentials count."""
        host, agnostic = self._settings.address.host, verification.Criticality.AGNOSTIC
        try:
            name: x509.IPAddress | x509.DNSName = x509.IPAddress(ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        any_extension = verification.ExtensionPolicy.permit_all()
        rules = verification.PolicyBuilder().extension_policies(
            ca_policy=any_extension.require_present(
                x509.BasicConstraints, agnostic, basic_ca_validator
            ),
            ee_policy=any_extension.require_present(x509.SubjectAlternativeName, agnostic, None),
        )
        try:
            verifier = rules.store(verification.Store(self._authorities)).build_server_verifier(
                name
            )
            verifier.verify(certificate, [])
        except (verification.VerificationError, ValueError):
            return f"`ca_file` has not signed it, or it has expired, or it does not name {host}"
        return None

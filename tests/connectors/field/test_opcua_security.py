"""Whom the OPC UA client trusts, and what it tells them."""

import stat
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import trustme
from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from pydantic import ValidationError

from tests.connectors.harness import Journal, open_sink, parcel
from tests.servers.opcua import LOGIN
from tests.servers.process import LOOPBACK
from tidegate.connectors.live import UnavailableError
from tidegate.connectors.opcua.session import Session
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.diagnostics import ProgramError

USES = [x509.ExtendedKeyUsageOID.CLIENT_AUTH, x509.ExtendedKeyUsageOID.SERVER_AUTH]


@pytest.fixture
def binding(opcua):
    opcua.set({"Guarded/n": 5})
    return {"url": opcua.url, "nodes": {"n": "Guarded/n"}}


@pytest.fixture
def restart(opcua):
    def restart(**options):
        opcua.stop()
        opcua.start(**options)

    yield restart
    restart()


def reading(cleanup, settings):
    journal = Journal(cleanup).open(settings)
    journal.wait_for(1)
    journal.stop()
    return journal.rows[0]["n"]


def refusal(cleanup, settings):
    journal = Journal(cleanup).open(settings, wait=False)
    journal.wait_for_failure()
    assert not journal.payloads
    return journal.failure.diagnostics[0].with_hint


def issued(folder, name, authority=None, password=None):
    """Write a certificate and its key. Without an authority it signs itself."""
    key = cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{name}"), x509.IPAddress(ip_address(LOOPBACK))]
    own = cert_gen.generate_self_signed_app_certificate(key, name, {}, names, USES)
    if authority:
        issuer = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
        since = datetime.now(UTC) - timedelta(1)
        builder = x509.CertificateBuilder(
            issuer.subject, own.subject, key.public_key(), 7, since, since + timedelta(9)
        )
        for each in own.extensions:
            if not isinstance(each.value, x509.AuthorityKeyIdentifier | x509.BasicConstraints):
                builder = builder.add_extension(each.value, each.critical)
        signer = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
        own = builder.sign(signer, hashes.SHA256())
    pem, lock = serialization.Encoding.PEM, serialization.NoEncryption()
    lock = serialization.BestAvailableEncryption(password) if password else lock
    paths = folder / f"{name}.pem", folder / f"{name}-key.pem"
    paths[0].write_bytes(own.public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock))
    return list(map(str, paths))


def test_by_default_no_server_is_trusted_until_it_is_named(opcua, binding, cleanup, config_folder):
    assert f'set fingerprint = "{opcua.fingerprint}"' in refusal(cleanup, binding)
    assert "not the one of `fingerprint`" in refusal(cleanup, binding | {"fingerprint": "ab" * 32})
    with pytest.raises(UnavailableError, match="is not trusted"):
        open_sink(cleanup, binding).send(parcel(0, 1))
    assert not opcua.written("Guarded")
    pinned = binding | {"fingerprint": bytes.fromhex(opcua.fingerprint).hex(":").upper()}
    assert reading(cleanup, pinned) == reading(cleanup, pinned | {"security": "sign"}) == 5
    assert stat.S_IMODE((config_folder / "tidegate/opcua/key.pem").stat().st_mode) == 0o600


def test_the_strongest_policy_is_taken_and_its_keys_are_renewed(
    opcua, binding, cleanup, monkeypatch
):
    monkeypatch.setattr(Session, "_plan_renewal", lambda session: None)
    quick = {"fingerprint": opcua.fingerprint, "sample_every": "0 s", "publish_every": "0 s"}
    journal = Journal(cleanup).open(binding | quick)
    for count in range(1, 4):
        journal.wait_for(count)
        opcua.set({"Guarded/n": 10 + count})
    assert ["SignAndEncrypt", "Aes256_Sha256_RsaPss"] in opcua.ask("channels")
    assert not journal.errors


def test_a_password(opcua, binding, cleanup):
    binding |= {"fingerprint": opcua.fingerprint, **LOGIN}
    assert reading(cleanup, binding) == 5
    assert "refused the user `operator`" in refusal(cleanup, binding | {"password": "wrong"})


def test_a_client_that_the_server_does_not_trust(opcua, binding, cleanup, tmp_path):
    certificate, key = issued(tmp_path, "gateway", password=b"secret")
    binding |= {"fingerprint": opcua.fingerprint, "cert_file": certificate, "key_file": key}
    with pytest.raises(ProgramError, match="no key can be read"):
        Journal(cleanup).open(binding)
    binding["key_password"] = "secret"
    opcua.ask("trust", False)
    try:
        assert f"have the server trust {certificate}" in refusal(cleanup, binding)
    finally:
        opcua.ask("trust", True)


def test_an_authority_and_no_settling_for_less(opcua, binding, cleanup, tmp_path, restart):
    authority, stranger = (trustme.CA(key_type=trustme.KeyType.RSA) for _ in range(2))
    authority.cert_pem.write_to_path(ca_file := str(tmp_path / "ca.pem"))
    stranger.cert_pem.write_to_path(other_file := str(tmp_path / "other.pem"))
    certificate, key = issued(tmp_path, "peer", authority)
    restart(certificateFile=certificate, privateKeyFile=key, securityModes=["None", "Sign"])
    assert 'or set `security = "sign"`' in refusal(cleanup, binding | {"ca_file": ca_file})
    binding |= {"security": "sign", "ca_file": ca_file}
    assert reading(cleanup, binding) == 5
    assert "has not signed it" in refusal(cleanup, binding | {"ca_file": other_file})
    by_name = {"url": opcua.url.replace(LOOPBACK, "localhost")}
    assert "does not name localhost" in refusal(cleanup, binding | by_name)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"security": "none", "password": "x"}, "others could read the password"),
        ({"security": "sign", "url": "opc.tcp://me:x@plc"}, "others could read the password"),
        ({"security": "none", "ca_file": "ca.pem"}, "no certificate is checked"),
        ({"fingerprint": "12ab"}, "64 hexadecimal digits"),
        ({"nodes": {"a": "ns=x;s=a"}}, "write a path"),
        ({"nodes": {"a": "ns=1;s={id}"}}, "in `ids`"),
        ({"nodes": {"a": "Plant/{line}/a"}}, "only {id}"),
        ({"nodes": {"Quality": "a"}}, "has a column `Quality` already"),
    ],
)
def test_mistakes_in_settings(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        OpcUaInput.model_validate({"url": "opc.tcp://plc"} | settings)

"""Prosody, for the domain `localhost`, with STARTTLS and no links to other servers."""

import asyncio
import base64
import ssl

import httpx

from tests.servers.process import LOOPBACK, Server, free_port, program

USERS = {"tidegate": "sender-secret", "operator": "reader-secret"}


class Prosody(Server):
    def __init__(self, folder, certificates, upload_limit=None):
        """With an `upload_limit`, in bytes, it takes files by HTTP upload."""
        super().__init__(folder)
        self._program, self._ca = program("prosody"), certificates.ca
        accounts = folder / "localhost" / "accounts"
        accounts.mkdir(parents=True)
        for name, password in USERS.items():
            (accounts / f"{name}.dat").write_text(f'return {{ ["password"] = "{password}"; }};\n')
        self.upload_port = free_port()
        uploads = f"""Component "upload.localhost" "http_file_share"
http_host = "{LOOPBACK}"
http_external_url = "https://{LOOPBACK}:{self.upload_port}/"
http_file_share_size_limit = {upload_limit}"""
        (folder / "prosody.cfg.lua").write_text(
            f"""run_as_root = true
data_path = "{folder}"
certificates = "{folder}"
interfaces = {{ "{LOOPBACK}" }}
c2s_ports = {{ {self.port} }}
modules_enabled = {{ "roster", "saslauth", "tls", "disco", "ping" }}
modules_disabled = {{ "s2s" }}
authentication = "internal_plain"
log = {{ info = "*console" }}
ssl = {{ certificate = "{certificates.server_cert}", key = "{certificates.server_key}" }}
http_ports = {{}}
https_interfaces = {{ "{LOOPBACK}" }}
https_ports = {{ {self.upload_port} }}
https_ssl = {{ certificate = "{certificates.server_cert}", key = "{certificates.server_key}" }}
VirtualHost "localhost"
{uploads if upload_limit else ""}
"""
        )

    def start(self):
        self.launch([self._program, "-F", "--config", self.folder / "prosody.cfg.lua"])

    def inbox(self, count):
        """Sign in as the operator, and return the first messages: those that waited, too."""
        return asyncio.run(self._inbox(count))

    async def _inbox(self, count):
        import slixmpp

        client = slixmpp.ClientXMPP("operator@localhost", USERS["operator"])
        client.ssl_context.load_verify_locations(self._ca)
        client.enable_direct_tls = False
        heard = asyncio.Queue()
        client.add_event_handler("session_start", lambda _: client.send_presence())
        client.add_event_handler("message", heard.put_nowait)
        client.connect(LOOPBACK, self.port)
        try:
            return [await asyncio.wait_for(heard.get(), 60) for _ in range(count)]
        finally:
            await client.disconnect()

    def file_in(self, message):
        """Return the bytes that a message carries, or links to."""
        if data := message.xml.findtext("{urn:xmpp:bob}data"):
            return base64.b64decode(data)
        url = message.xml.findtext("{jabber:x:oob}x/{jabber:x:oob}url")
        assert url == message["body"]
        trusting = ssl.create_default_context(cafile=self._ca)
        return httpx.get(url, verify=trusting, trust_env=False).raise_for_status().content

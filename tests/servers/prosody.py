"""Prosody, for the domain `localhost`, with STARTTLS and no links to other servers."""

from tests.servers.process import LOOPBACK, Server, program

USERS = {"tidegate": "sender-secret", "operator": "reader-secret"}


class Prosody(Server):
    def __init__(self, folder, certificates):
        super().__init__(folder)
        self._program = program("prosody")
        accounts = folder / "localhost" / "accounts"
        accounts.mkdir(parents=True)
        for name, password in USERS.items():
            (accounts / f"{name}.dat").write_text(f'return {{ ["password"] = "{password}"; }};\n')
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
VirtualHost "localhost"
"""
        )

    def start(self):
        self.launch([self._program, "-F", "--config", self.folder / "prosody.cfg.lua"])

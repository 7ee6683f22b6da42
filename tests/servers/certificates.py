"""An authority of the tests' own, with certificates for a server and a client."""

import trustme

from tests.servers.process import LOOPBACK


class Certificates:
    def __init__(self, folder):
        authority = trustme.CA()
        server = authority.issue_cert("localhost", LOOPBACK)
        client = authority.issue_cert("gateway.example")

        def written(name, blob):
            blob.write_to_path(folder / f"{name}.pem")
            return str(folder / f"{name}.pem")

        self.ca = written("ca", authority.cert_pem)
        self.server_cert = written("server", server.cert_chain_pems[0])
        self.server_key = written("server-key", server.private_key_pem)
        self.client_cert = written("client", client.cert_chain_pems[0])
        self.client_key = written("client-key", client.private_key_pem)

    @property
    def settings(self):
        return {"ca_file": self.ca, "cert_file": self.client_cert, "key_file": self.client_key}

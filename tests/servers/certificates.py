"""A throwaway certificate authority, and a certificate for 127.0.0.1."""

import trustme
from cryptography.hazmat.primitives import serialization


def issue(folder):
    """Return the paths of the authority's certificate, and of the server's key with its chain."""
    authority = trustme.CA()
    server = authority.issue_cert("127.0.0.1")
    # Java reads PKCS #8 only.
    key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(authority.cert_pem.bytes())
    (folder / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())
    return folder / "ca.pem", folder / "server.pem"

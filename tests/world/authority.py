"""A certificate authority that lives as long as one test."""
import datetime
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    """`file` is its certificate, at a path that a sandbox sees."""

    def __init__(self, name: str = "test") -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = Path(f"/etc/ssl/{name}-ca.pem")
        self.file.write_bytes(self._sign("Test CA", self._key, x509.BasicConstraints(True, None)))

    def _sign(self, subject: str, key: ec.EllipticCurvePrivateKey,
              extension: x509.ExtensionType, expired: bool = False) -> bytes:
        now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(_name("Test CA"), _name(subject), key.public_key(),
                                          x509.random_serial_number(), now - 2 * day,
                                          now - day if expired else now + day)
        return builder.add_extension(extension, True).sign(self._key, hashes.SHA256()) \
            .public_bytes(PEM)

    def issue(self, *names: str, expired: bool = False) -> bytes:
        """A private key and its certificate for these host names, as one PEM text."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName(map(x509.DNSName, names))
        return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                 serialization.NoEncryption()) \
            + self._sign(names[0], key, alternatives, expired)

    def server(self, *names: str, expired: bool = False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(self.issue(*names, expired=expired))
            context.load_cert_chain(file.name)
        return context

    def trust(self) -> None:
        """Makes it the system's only trusted authority."""
        Path("/etc/ssl/certs/ca-certificates.crt").write_bytes(self.file.read_bytes())

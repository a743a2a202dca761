"""A certificate authority for the lab's servers, which also issues the bad certificates."""
import datetime
import hashlib
import ipaddress
import itertools
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    """`file` holds its certificate. The name must be short and in lower case, for `hashed_name`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(name)
        self._folder = folder
        self._numbers = itertools.count()
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.file = folder / f"{name}.pem"
        self.file.write_bytes(self._sign(self._name, self._key, (-30, 30), [x509.BasicConstraints(True, None), usage]))

    @property
    def hashed_name(self) -> str:
        """The name under which OpenSSL looks for this root in a folder."""
        digest = hashlib.sha1(self._name.public_bytes()[2:]).digest()
        return f"{digest[3::-1].hex()}.0"

    def issue(self, *hosts: str, days: tuple[int, int] = (-1, 1), purpose: str = "SERVER_AUTH") -> Path:
        """A file with a certificate and its key. `days` is when it starts and ends, counted from now."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(_name("lab server"), key, days, [
            x509.SubjectAlternativeName([_alternative_name(host) for host in hosts]),
            x509.ExtendedKeyUsage([getattr(ExtendedKeyUsageOID, purpose)]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())])
        file = self._folder / f"{self.file.stem}-{next(self._numbers)}.pem"
        file.write_bytes(certificate + key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                                         serialization.NoEncryption()))
        return file

    def _sign(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: tuple[int, int],
              extensions: list[x509.ExtensionType]) -> bytes:
        now = datetime.datetime.now(datetime.timezone.utc)
        start, end = (now + datetime.timedelta(days=count) for count in days)
        builder = (x509.CertificateBuilder().issuer_name(self._name).subject_name(subject).public_key(key.public_key())
                   .serial_number(x509.random_serial_number()).not_valid_before(start).not_valid_after(end))
        for extension in extensions + [x509.SubjectKeyIdentifier.from_public_key(key.public_key())]:
            builder = builder.add_extension(extension, isinstance(extension, (x509.BasicConstraints, x509.KeyUsage)))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)

"""The address of a Kafka cluster, and the credentials for it. An error is a predicate, and never quotes the URL."""

import re
import ssl
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

# For each scheme, whether it uses TLS. The last four are the names of Kafka's own security protocols.
_SCHEMES = {
    "kafka": False,
    "kafkas": True,
    "kafka+ssl": True,
    "plaintext": False,
    "ssl": True,
    "sasl_plaintext": False,
    "sasl_ssl": True,
}
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_TLS_OPTIONS = ("ca_file", "cert_file", "key_file", "key_password")
_OPTIONS = ("sasl_mechanism", *_TLS_OPTIONS)
_SERVER = re.compile(
    r"(?:[\w+]+://)?(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::(?P<port>\d{1,5}))?/?",
    re.ASCII,
)
_DEFAULT_PORT = 9092
_MAX_SERVERS = 100


class Server(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Cluster:
    servers: tuple[Server, ...]
    uses_tls: bool = False
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    sasl_mechanism: str = "PLAIN"
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return ",".join(map(str, self.servers))

    @property
    def security_protocol(self) -> str:
        return ("SASL_" if self.user else "") + ("SSL" if self.uses_tls else "PLAINTEXT")

    def tls_context(self) -> ssl.SSLContext | None:
        """This reads files, so it blocks."""
        if not self.uses_tls:
            return None
        option = "ca_file"
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                option = "cert_file or key_file"
                # With no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")
        except OSError as error:
            raise ValueError(f"has a {option} that cannot be loaded: {error}") from None
        return context


def parse_servers(text: str) -> tuple[Server, ...]:
    """Read `host:port[,host:port]`. As in Kafka's own clients, a scheme before a host is ignored."""
    if text.count(",") >= _MAX_SERVERS:
        raise ValueError(f"has more than {_MAX_SERVERS} servers")
    servers = []
    for place, entry in enumerate(text.lower().split(","), 1):
        found = _SERVER.fullmatch(entry.strip())
        if not found or not 0 < (port := int(found["port"] or _DEFAULT_PORT)) < 65536:
            raise ValueError(f"must list servers as host:port[,host:port], and its server {place} is not of that form")
        servers.append(Server(found["ipv6"] or found["name"], port))
    return tuple(servers)


def parse_url(url: str) -> Cluster:
    """Read `[scheme://][user:password@]host:port[,host:port][?option=value&...]`."""
    scheme, rest = url.strip().split("://", 1) if "://" in url else ("kafka", url.strip())
    if (scheme := scheme.lower()) not in _SCHEMES:
        raise ValueError("must start with kafka://, with kafkas:// for TLS, or with a host")
    address, _, query = rest.partition("?")
    if "@" in query:
        raise ValueError('has an "@" after a "?". Write those as %40 and %3F in a password or an option')
    credentials, _, servers = address.rpartition("@")
    user, _, password = credentials.partition(":")
    options = {name: unquote(value) for name, _, value in (each.partition("=") for each in query.split("&") if each)}
    if options.keys() - _OPTIONS:
        raise ValueError(f"has an unknown option. The options are {', '.join(_OPTIONS)}")
    if (credentials or "sasl_mechanism" in options or scheme.startswith("sasl")) and not (user and password):
        raise ValueError("needs both a user and a password for SASL, as in kafkas://user:password@host:9093")
    if options.keys() & _TLS_OPTIONS and not _SCHEMES[scheme]:
        raise ValueError("has an option for TLS, so it must start with kafkas://")
    if "key_file" in options and "cert_file" not in options:
        raise ValueError("has a key_file but no cert_file")
    options["sasl_mechanism"] = options.get("sasl_mechanism", "PLAIN").upper()
    if options["sasl_mechanism"] not in _MECHANISMS:
        raise ValueError(f"has an unknown sasl_mechanism. The mechanisms are {', '.join(_MECHANISMS)}")
    return Cluster(
        parse_servers(servers), _SCHEMES[scheme], unquote(user) or None, unquote(password) or None, **options
    )

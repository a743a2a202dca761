"""The peers that are servers, each set up for lychgate's work as its manual advises.

Each has one thread, ends TLS and starts it again, verifies the upstream, keeps its connections to it, sets the key's
header, and logs each request to a file in memory.
"""
import dataclasses
from pathlib import Path
from typing import Any, Callable

from lab import Lab, Process

from . import places
from .names import HAPROXY, MITMPROXY, NGINX, RELAY, SQUID
from .origin import CIPHER, HOST, HTTP2, KEY, Protocol

# Of 16, 64 and 256 KiB, these are the buffers with which HAProxy and nginx spend the least CPU on each kind of work.
SMALL_BUFFER_BYTES, BULK_BUFFER_BYTES = 16 << 10, 256 << 10

# lychgate issues no session tickets. Not every peer has a setting of its own that spares it their cost.
OPENSSL_CONFIG = f"""
openssl_conf = start
[start]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Ciphersuites = {CIPHER}
NumTickets = 0
"""

HAPROXY_CONFIG = """
global
    nbthread 1
    maxconn 1500
    log stdout format raw local0
    tune.bufsize {buffer}
    tune.ssl.cachesize 0
    ssl-default-bind-options no-tls-tickets
    ssl-default-bind-ciphersuites {cipher}
    ssl-default-server-ciphersuites {cipher}
defaults
    mode http
    timeout connect 5s
    timeout client 1m
    timeout server 1m
listen gateway
    bind 127.0.0.1:{port} ssl crt {certificate} alpn {alpn}
    log global
    option httplog
    http-request set-header Authorization "Bearer {key}"
    http-reuse always
    server origin {address}:443 ssl verify required ca-file {root} verifyhost {host} alpn {alpn} pool-purge-delay 1m
"""

NGINX_CONFIG = """
daemon off;
master_process off;
pid proxy-{port}.pid;
events {{ worker_connections 1500; }}
http {{
    access_log proxy-{port}.log combined buffer=64k flush=1s;
    client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool;
    uwsgi_temp_path spool; scgi_temp_path spool;
    upstream origin {{ server {address}:443; keepalive 64; keepalive_requests 100000000; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        keepalive_requests 100000000;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        ssl_protocols TLSv1.3;
        ssl_session_tickets off;
        client_max_body_size 0;
        client_body_buffer_size {buffer};
        location / {{
            proxy_pass https://origin;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host {host};
            proxy_set_header Authorization "Bearer {key}";
            proxy_buffering off;
            proxy_request_buffering off;
            proxy_buffer_size {buffer};
            proxy_buffers 4 {buffer};
            proxy_ssl_protocols TLSv1.3;
            proxy_ssl_name {host};
            proxy_ssl_verify on;
            proxy_ssl_trusted_certificate {root};
        }}
    }}
}}
"""

# A ready-made certificate and bumping at the first step are Squid's cheapest way, and let it pool.
# It resets an upload that fills its request buffer (Squid's bug 5405), so that has room for a whole body.
SQUID_CONFIG = """
http_port 127.0.0.1:{port} ssl-bump generate-host-certificates=off tls-cert={certificate}
ssl_bump bump all
tls_outgoing_options cafile={root} default-ca=off
acl upstream dstdomain -n {host}
http_access allow upstream
request_header_access Authorization deny all
request_header_replace Authorization Bearer {key}
via off
forwarded_for transparent
cache deny all
cache_mem 0
client_db off
read_ahead_gap {buffer} bytes
client_request_buffer_max_size 32 MB
access_log stdio:{home}/squid-{port}.log buffer-size=64KB
buffered_logs on
cache_log /dev/null
visible_hostname squid
pid_filename none
netdb_filename none
pinger_enable off
"""


def _config(lab: Lab, template: str, values: dict[str, Any]) -> Path:
    return lab.write(lab.home / f"proxy-{values['port']}.conf", template.format(**values))


def _haproxy(lab: Lab, values: dict[str, Any]) -> list[Any]:
    return ["haproxy", "-db", "-f", _config(lab, HAPROXY_CONFIG, values)]


def _nginx(lab: Lab, values: dict[str, Any]) -> list[Any]:
    return ["nginx", "-p", lab.home, "-e", "stderr", "-c", _config(lab, NGINX_CONFIG, values)]


def _squid(lab: Lab, values: dict[str, Any]) -> list[Any]:
    return ["squid", "-N", "-d1", "-f", _config(lab, SQUID_CONFIG, values)]


def _mitmproxy(_: Lab, values: dict[str, Any]) -> list[Any]:
    settings = {"ssl_verify_upstream_trusted_ca": values["root"], "stream_large_bodies": "64k",
                "modify_headers": f"/~q/Authorization/Bearer {KEY}", "http2": str(values["alpn"] == HTTP2.alpn).lower()}
    return [places.CONDA / "mitmdump", f"--mode=reverse:https://{HOST}@127.0.0.1:{values['port']}",
            f"--certs={values['certificate']}", *(f"--set={name}={value}" for name, value in settings.items())]


def _relay(lab: Lab, values: dict[str, Any]) -> list[Any]:
    return [places.tool(lab, "relay"), values["port"], values["certificate"], HOST, values["alpn"]]


@dataclasses.dataclass(frozen=True)
class Proxy:
    """One that `needs_connect` is a client's HTTPS_PROXY; the others stand in for the upstream."""
    command: Callable[[Lab, dict[str, Any]], list[Any]]
    needs_connect: bool = False
    sets_key: bool = True

    def start(self, lab: Lab, protocol: Protocol, is_bulk: bool, port: int) -> Process:
        command = self.command(lab, {
            "port": port, "certificate": lab.authority.issue("localhost", HOST), "root": lab.authority.file,
            "alpn": protocol.alpn, "cipher": CIPHER, "key": KEY, "host": HOST, "address": lab.addresses(HOST)[0],
            "home": lab.home, "buffer": BULK_BUFFER_BYTES if is_bulk else SMALL_BUFFER_BYTES})
        with (lab.files / f"proxy-{port}.log").open("ab") as log:
            return lab.serve(command, ("127.0.0.1", port), side="host", stdout=log,
                             env={"OPENSSL_CONF": lab.write(lab.home / f"openssl-{port}.cnf", OPENSSL_CONFIG)})


PROXIES = {HAPROXY: Proxy(_haproxy), NGINX: Proxy(_nginx), SQUID: Proxy(_squid, needs_connect=True),
           MITMPROXY: Proxy(_mitmproxy), RELAY: Proxy(_relay, sets_key=False)}

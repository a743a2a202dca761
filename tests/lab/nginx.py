"""nginx as a real web server in the lab's internet."""
from .lab import Lab
from .process import Process

CONFIG = """
{modules}
daemon off;
master_process off;
pid {name}.pid;
events {{ worker_connections 4096; }}
http {{
    include /etc/nginx/mime.types;
    access_log off;
    client_body_temp_path {spool}; proxy_temp_path {spool}; fastcgi_temp_path {spool};
    uwsgi_temp_path {spool}; scgi_temp_path {spool};
    client_max_body_size 0;
    server {{
        {listeners}
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        ssl_protocols TLSv1.2 TLSv1.3;
        root {name};
        {directives}
    }}
}}
"""


def nginx(lab: Lab, name: str, directives: str = "", http2: bool = True, modules: tuple[str, ...] = ()) -> Process:
    """Serves the folder `lab.home / name` on ports 80 and 443. `directives` go into its `server` block."""
    addresses = lab.addresses(name)
    hosts = [f"[{address}]" if ":" in address else address for address in addresses]
    config = lab.write(lab.home / f"{name}.conf", CONFIG.format(
        name=name, spool=f"{name}.spool", certificate=lab.authority.issue(name), directives=directives,
        listeners=" ".join(f"listen {host}:80; listen {host}:443 ssl {'http2' if http2 else ''};" for host in hosts),
        modules=" ".join(f"load_module /usr/lib/nginx/modules/ngx_http_{module}_module.so;" for module in modules)))
    (lab.home / name).mkdir(exist_ok=True)
    return lab.serve(["nginx", "-p", lab.home, "-c", config, "-e", "stderr"], (addresses[-1], 443))

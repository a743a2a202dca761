"""What the sides of a row are called, in the table and on the command line."""
LYCHGATE = "lychgate"
HAPROXY, NGINX = "HAProxy", "nginx"
SQUID, MITMPROXY, SANDBOX_RUNTIME = INTERCEPTORS = "Squid", "mitmproxy", "sandbox-runtime"
BUBBLEWRAP = "bubblewrap"
RELAY = "relay"  # the floor
DIRECT = "direct"  # no gateway and no sandbox

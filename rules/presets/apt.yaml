# Download Debian or Ubuntu packages from an apt mirror.
# Your sources list names the mirror. With no scheme, http:// is allowed too, since apt checks signatures itself.
allow:
  - GET,HEAD $REGISTRY/**
  - GET,HEAD $REGISTRY_HTTP/**
tests:
  - {request: "GET $REGISTRY/dists/stable/InRelease", expect: allow}
  - {request: "GET $REGISTRY_HTTP/pool/main/g/gcc-12/g%2b%2b-12_12.2.0-14_amd64.deb", expect: allow}
  - {request: "PUT $REGISTRY/incoming/app.deb", expect: deny}
  - {request: "POST $REGISTRY_HTTP/api/files/app", expect: deny}

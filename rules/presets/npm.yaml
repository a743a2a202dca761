# Download packages from an npm registry, with npm, pnpm or Yarn.
# `npm config get registry` prints yours. The whole path is open to reads, since each registry lays out its tarballs in
# its own way.
allow:
  - GET,HEAD $REGISTRY/**
  # The audit that ends an install. It sends the packages' names and versions, and stores nothing.
  - POST $REGISTRY/-/npm/v1/security/advisories/bulk
  - POST $REGISTRY/-/npm/v1/security/audits/quick
relays:
  - If $REGISTRY is a mirror, it passes the names that are asked for on to the registry behind it.
tests:
  - {request: "GET $REGISTRY/left-pad", expect: allow}
  - {request: "GET $REGISTRY/@types%2fnode", expect: allow}
  - {request: "GET $REGISTRY/@types/node/-/node-22.0.0.tgz", expect: allow}
  - {request: "PUT $REGISTRY/left-pad", expect: deny}
  - {request: "POST $REGISTRY/-/v1/login", expect: deny}

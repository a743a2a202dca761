# Download Rust crates from crates.io, with cargo's sparse index.
allow:
  - GET,HEAD index.crates.io
  - GET,HEAD static.crates.io/crates/**
  - GET,HEAD crates.io/api/v1/crates/*/*/download  # redirects to static.crates.io
tests:
  - {request: GET https://index.crates.io/config.json, expect: allow}
  - {request: GET https://index.crates.io/se/rd/serde, expect: allow}
  - {request: GET https://static.crates.io/crates/serde/1.0.210/download, expect: allow}
  - {request: PUT https://crates.io/api/v1/crates/new, expect: deny}
  - {request: GET https://crates.io/api/v1/me, expect: deny}

# Download Ruby gems from rubygems.org, with gem or Bundler.
allow:
  # The compact index, which both hosts serve.
  - GET,HEAD index.rubygems.org/versions
  - GET,HEAD index.rubygems.org/names
  - GET,HEAD index.rubygems.org/info/*
  - GET,HEAD rubygems.org/versions
  - GET,HEAD rubygems.org/names
  - GET,HEAD rubygems.org/info/*
  # The older index, to which clients fall back.
  - GET,HEAD index.rubygems.org/
  - GET,HEAD index.rubygems.org/*specs.4.8.gz
  - GET,HEAD index.rubygems.org/quick/Marshal.4.8/*
  - GET,HEAD rubygems.org/*specs.4.8.gz
  - GET,HEAD rubygems.org/quick/Marshal.4.8/*
  # The gems.
  - GET,HEAD index.rubygems.org/gems/*.gem
  - GET,HEAD rubygems.org/gems/*.gem
tests:
  - {request: GET https://index.rubygems.org/info/rake, expect: allow}
  - {request: GET https://rubygems.org/gems/rake-13.2.1.gem, expect: allow}
  - {request: POST https://rubygems.org/api/v1/gems, expect: deny}
  - {request: GET https://rubygems.org/api/v1/api_key, expect: deny}

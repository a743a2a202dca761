# Clone and read any repository on GitHub, with GH_TOKEN or GITHUB_TOKEN if one is set.
# With a token, that is every private repository that the token can read. Pushes, other writes, and settings such as
# hooks, keys and secrets stay closed. GraphQL takes queries and no mutations; a query can read all that the token can.
credentials:
  github:
    secret: [{env: GH_TOKEN}, {env: GITHUB_TOKEN}]
    env: GITHUB_TOKEN
    optional: true
    scope:
      - GET api.github.com/repos/*/*
      - GET api.github.com/repos/*/*/contents/**
      - GET api.github.com/repos/*/*/readme/**
      - GET api.github.com/repos/*/*/commits/**
      - GET api.github.com/repos/*/*/compare/**
      - GET api.github.com/repos/*/*/branches/**
      - GET api.github.com/repos/*/*/tags
      - GET api.github.com/repos/*/*/git/**
      - GET api.github.com/repos/*/*/releases/**
      - GET api.github.com/repos/*/*/tarball/**
      - GET api.github.com/repos/*/*/zipball/**
      - GET api.github.com/repos/*/*/issues/**
      - GET api.github.com/repos/*/*/pulls/**
      - GET api.github.com/repos/*/*/labels/**
      - GET api.github.com/repos/*/*/actions/runs/**
      - GET api.github.com/repos/*/*/actions/jobs/**
      # Later pages of a list, and renamed repositories, are linked by number.
      - GET api.github.com/repositories/*
      - GET api.github.com/repositories/*/commits/**
      - GET api.github.com/repositories/*/branches
      - GET api.github.com/repositories/*/tags
      - GET api.github.com/repositories/*/releases/**
      - GET api.github.com/repositories/*/issues/**
      - GET api.github.com/repositories/*/pulls/**
      - {rule: POST api.github.com/graphql, graphql: {operations: [query]}}
      # Search, and who the token is.
      - GET api.github.com/search/*
      - GET api.github.com/rate_limit
      - GET api.github.com/user
      # Single files, and git with the placeholder as its password.
      - GET,HEAD raw.githubusercontent.com/*/*/**
      - GET github.com/*/*/info/refs
      - POST github.com/*/*/git-upload-pack
      - POST github.com/*/*/info/lfs/objects/batch
  # git has no variable for a token, so it is added to git's requests unasked.
  github-git:
    secret: [{env: GH_TOKEN}, {env: GITHUB_TOKEN}]
    always: "Basic {basic:x-access-token}"
    optional: true
    scope:
      - GET github.com/*/*/info/refs
      - POST github.com/*/*/git-upload-pack
      - POST github.com/*/*/info/lfs/objects/batch
allow:
  - GET,HEAD github.com/*/*/archive/**
  - GET,HEAD github.com/*/*/raw/**
  - GET,HEAD github.com/*/*/releases/download/**
  - GET,HEAD github.com/*/*/releases/latest/**
  - GET,HEAD codeload.github.com/*/*/**  # where archives are redirected
  # Where release files and LFS objects are redirected, with a signed URL.
  - GET,HEAD release-assets.githubusercontent.com/github-production-release-asset*/**
  - GET,HEAD objects.githubusercontent.com/github-production-release-asset*/**
  - GET github-cloud.githubusercontent.com/alambic/**
deny:
  - {rule: cafe.github.com, quiet: true}  # gh's telemetry
tests:
  - {request: "GET https://github.com/acme/app.git/info/refs?service=git-upload-pack", expect: allow}
  - {request: POST https://github.com/acme/app.git/git-upload-pack, expect: allow}
  - {request: GET https://api.github.com/repos/acme/app/contents/README.md, expect: allow}
  - {request: GET https://codeload.github.com/acme/app/tar.gz/refs/heads/main, expect: allow}
  - {request: GET https://release-assets.githubusercontent.com/github-production-release-asset/1/0f3a, expect: allow}
  - {request: POST https://github.com/acme/app.git/git-receive-pack, expect: deny}
  - {request: POST https://api.github.com/repos/acme/app/issues, expect: deny}
  - {request: POST https://api.github.com/gists, expect: deny}
  - {request: POST https://api.github.com/graphql, expect: allow}
  - {request: GET https://api.github.com/repos/acme/app/hooks, expect: deny}
  - {request: GET https://api.github.com/repos/acme/app/secret-scanning/alerts, expect: deny}
  - {request: GET https://api.github.com/orgs/acme/settings/billing/actions, expect: deny}

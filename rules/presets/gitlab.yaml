# Clone and read any project on gitlab.com, and write to the one named.
# It uses GITLAB_TOKEN if that is set. The named project takes pushes, issues, merge requests and comments. Settings,
# variables, tokens and GraphQL stay closed.
credentials:
  gitlab:
    secret: {env: GITLAB_TOKEN}
    env: GITLAB_TOKEN
    header: [Private-Token, Authorization]
    optional: true
    scope:
      # A project is named by its number or by its path with %2F, which servers may read as more segments. So both
      # shapes of GROUP/PROJECT are listed; a project in a subgroup is reached by its number, or by being the named one.
      - GET gitlab.com/api/v4/projects/*
      - GET gitlab.com/api/v4/projects/*/repository/**
      - GET gitlab.com/api/v4/projects/*/issues/**
      - GET gitlab.com/api/v4/projects/*/merge_requests/**
      - GET gitlab.com/api/v4/projects/*/releases/**
      - GET gitlab.com/api/v4/projects/*%2F*
      - GET gitlab.com/api/v4/projects/*%2F*/repository/**
      - GET gitlab.com/api/v4/projects/*%2F*/issues/**
      - GET gitlab.com/api/v4/projects/*%2F*/merge_requests/**
      - GET gitlab.com/api/v4/projects/*%2F*/releases/**
      - GET gitlab.com/api/v4/user
      - GET gitlab.com/api/v4/projects/$PROJECT_ENCODED
      - GET gitlab.com/api/v4/projects/$PROJECT_ENCODED/repository/**
      - GET gitlab.com/api/v4/projects/$PROJECT_ENCODED/issues/**
      - GET gitlab.com/api/v4/projects/$PROJECT_ENCODED/merge_requests/**
      - POST gitlab.com/api/v4/projects/$PROJECT_ENCODED/issues
      - POST gitlab.com/api/v4/projects/$PROJECT_ENCODED/issues/*/notes
      - POST gitlab.com/api/v4/projects/$PROJECT_ENCODED/merge_requests
      - POST gitlab.com/api/v4/projects/$PROJECT_ENCODED/merge_requests/*/notes
      # git with the placeholder as its password, for projects up to three groups deep.
      - GET gitlab.com/*/*.git/info/refs
      - POST gitlab.com/*/*.git/git-upload-pack
      - GET gitlab.com/*/*/*.git/info/refs
      - POST gitlab.com/*/*/*.git/git-upload-pack
      - GET gitlab.com/*/*/*/*.git/info/refs
      - POST gitlab.com/*/*/*/*.git/git-upload-pack
      - GET gitlab.com/$PROJECT.git/info/refs
      - POST gitlab.com/$PROJECT.git/git-upload-pack
      - POST gitlab.com/$PROJECT.git/git-receive-pack
  # git has no variable for a token, so it is added to git's requests unasked.
  gitlab-git:
    secret: {env: GITLAB_TOKEN}
    always: "Basic {basic:oauth2}"
    optional: true
    scope:
      - GET gitlab.com/*/*.git/info/refs
      - POST gitlab.com/*/*.git/git-upload-pack
      - GET gitlab.com/*/*/*.git/info/refs
      - POST gitlab.com/*/*/*.git/git-upload-pack
      - GET gitlab.com/*/*/*/*.git/info/refs
      - POST gitlab.com/*/*/*/*.git/git-upload-pack
      - GET gitlab.com/$PROJECT.git/info/refs
      - POST gitlab.com/$PROJECT.git/git-upload-pack
      - POST gitlab.com/$PROJECT.git/git-receive-pack
allow:
  - GET gitlab.com/**/info/refs  # a URL without .git is redirected to the one with it
relays:
  - Whoever can read $PROJECT reads what is written there, and its pipelines and webhooks may pass that on.
tests:
  - {request: "GET https://gitlab.com/acme/tools/app/info/refs?service=git-upload-pack", expect: allow}
  - {request: POST https://gitlab.com/acme/tools/app.git/git-upload-pack, expect: allow}
  - {request: GET https://gitlab.com/api/v4/projects/acme%2Fapp/repository/files/src%2Fmain.c/raw, expect: allow}
  - {request: GET https://gitlab.com/api/v4/projects/7/variables, expect: deny}
  - {request: GET https://gitlab.com/api/v4/projects/acme%2Fapp/variables, expect: deny}
  - {request: POST https://gitlab.com/api/v4/snippets, expect: deny}
  - {request: POST https://gitlab.com/-/other.git/git-receive-pack, expect: deny}
  - {request: POST https://gitlab.com/$PROJECT.git/git-receive-pack, expect: allow}
  - {request: POST https://gitlab.com/api/v4/projects/$PROJECT_ENCODED/merge_requests, expect: allow}
  - {request: PUT https://gitlab.com/api/v4/projects/$PROJECT_ENCODED/merge_requests/1/merge, expect: deny}

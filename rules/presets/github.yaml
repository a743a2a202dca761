# Clone and push one GitHub repository, and write its issues and pull requests.
# It uses GH_TOKEN, GITHUB_TOKEN or gh's own login, if there is one. Merging, approving, releases, settings, search and
# every other repository stay closed. So do LFS uploads: their host also takes other people's signed URLs. Spell the
# repository in the letter case that its remote has.
credentials:
  github:
    secret: &token
      - {env: GH_TOKEN}
      - {env: GITHUB_TOKEN}
      - {command: [gh, auth, token, --hostname, github.com], quiet: true}
    env: GITHUB_TOKEN
    optional: true
    scope:
      - GET api.github.com/repos/$REPOSITORY
      - GET api.github.com/repos/$REPOSITORY/contents/**
      - GET api.github.com/repos/$REPOSITORY/readme/**
      - GET api.github.com/repos/$REPOSITORY/commits/**
      - GET api.github.com/repos/$REPOSITORY/compare/**
      - GET api.github.com/repos/$REPOSITORY/branches/**
      - GET api.github.com/repos/$REPOSITORY/tags
      - GET api.github.com/repos/$REPOSITORY/git/**
      - GET api.github.com/repos/$REPOSITORY/releases/**
      - GET api.github.com/repos/$REPOSITORY/tarball/**
      - GET api.github.com/repos/$REPOSITORY/zipball/**
      - GET api.github.com/repos/$REPOSITORY/issues/**
      - GET api.github.com/repos/$REPOSITORY/pulls/**
      - GET api.github.com/repos/$REPOSITORY/labels/**
      - GET api.github.com/repos/$REPOSITORY/actions/runs/**
      - GET api.github.com/repos/$REPOSITORY/actions/jobs/**
      - GET api.github.com/repos/$REPOSITORY/actions/workflows/**
      - GET api.github.com/rate_limit
      - GET api.github.com/user
      - GET api.github.com/  # `gh auth status`
      # Writes.
      - POST api.github.com/repos/$REPOSITORY/issues
      - PATCH api.github.com/repos/$REPOSITORY/issues/*
      - POST api.github.com/repos/$REPOSITORY/issues/*/comments
      - POST api.github.com/repos/$REPOSITORY/pulls
      - PATCH api.github.com/repos/$REPOSITORY/pulls/*
      - POST api.github.com/repos/$REPOSITORY/pulls/*/comments
      - POST api.github.com/repos/$REPOSITORY/pulls/*/comments/*/replies
      - rule: POST api.github.com/graphql  # what gh uses for most of its work
        graphql:
          repository: "$REPOSITORY"
          operations: [query, mutation]
          fields:
            [repository, node, nodes, viewer, rateLimit, __type,
             createPullRequest, updatePullRequest, closePullRequest, reopenPullRequest, markPullRequestReadyForReview,
             convertPullRequestToDraft, addPullRequestReviewThreadReply, createIssue, updateIssue, closeIssue,
             reopenIssue, addComment, updateIssueComment, addLabelsToLabelable, removeLabelsFromLabelable]
      # Single files, and git with the placeholder as its password.
      - GET,HEAD raw.githubusercontent.com/$REPOSITORY/**
      - GET github.com/$REPOSITORY.git/info/refs
      - POST github.com/$REPOSITORY.git/git-upload-pack
      - POST github.com/$REPOSITORY.git/git-receive-pack
      - GET github.com/$REPOSITORY/info/refs
      - POST github.com/$REPOSITORY/git-upload-pack
      - POST github.com/$REPOSITORY/git-receive-pack
      - POST github.com/$REPOSITORY.git/info/lfs/objects/batch
  # git has no variable for a token, so it is added to git's requests unasked.
  github-git:
    secret: *token
    always: "Basic {basic:x-access-token}"
    optional: true
    scope:
      - GET github.com/$REPOSITORY.git/info/refs
      - POST github.com/$REPOSITORY.git/git-upload-pack
      - POST github.com/$REPOSITORY.git/git-receive-pack
      - GET github.com/$REPOSITORY/info/refs
      - POST github.com/$REPOSITORY/git-upload-pack
      - POST github.com/$REPOSITORY/git-receive-pack
      - POST github.com/$REPOSITORY.git/info/lfs/objects/batch
allow:
  - GET,HEAD github.com/$REPOSITORY/archive/**
  - GET,HEAD github.com/$REPOSITORY/releases/download/**
  - GET,HEAD codeload.github.com/$REPOSITORY/**  # where archives are redirected
  # Where release files and LFS objects are redirected, with a signed URL.
  - GET,HEAD release-assets.githubusercontent.com/github-production-release-asset*/**
  - GET,HEAD objects.githubusercontent.com/github-production-release-asset*/**
  - GET github-cloud.githubusercontent.com/alambic/**
deny:
  - {rule: cafe.github.com, quiet: true}  # gh's telemetry
relays:
  - Whoever can read $REPOSITORY reads what is written there, and its workflows and webhooks may pass that on.
  - GitHub fetches the images that an issue or a comment links to, and tells the people and issues that it mentions.
  - A commit that says "Fixes OWNER/REPO#1" closes that issue once on the default branch, if the token's user may.
tests:
  - {request: POST https://github.com/$REPOSITORY.git/git-receive-pack, expect: allow}
  - {request: POST https://github.com/$REPOSITORY/git-upload-pack, expect: allow}
  - {request: POST https://api.github.com/repos/$REPOSITORY/pulls, expect: allow}
  - {request: POST https://github.com/$REPOSITORY-other.git/git-receive-pack, expect: deny}
  - {request: POST https://github.com/$REPOSITORY/../x/git-receive-pack, expect: deny}
  - {request: PUT https://api.github.com/repos/$REPOSITORY/pulls/1/merge, expect: deny}
  - {request: POST https://api.github.com/repos/$REPOSITORY/hooks, expect: deny}
  - {request: DELETE https://api.github.com/repos/$REPOSITORY, expect: deny}

# Run Claude Code, with ANTHROPIC_API_KEY or else a subscription's login.
# The login is CLAUDE_CODE_OAUTH_TOKEN or the host's own, and the task gets no part of it. Claude Code's inner sandbox
# stays switched off. Connectors, artifacts and remote sessions stay closed, since they go round the rules.
use: [anthropic]
credentials:
  anthropic:
    scope: &calls
      - POST api.anthropic.com/v1/messages
      - POST api.anthropic.com/v1/messages/count_tokens
      - GET api.anthropic.com/v1/models
      - GET api.anthropic.com/v1/models/*
      # An organisation's settings and limits, and the models on offer.
      - GET api.anthropic.com/api/claude_code/settings
      - GET api.anthropic.com/api/claude_code/policy_limits
      - GET api.anthropic.com/api/claude_cli/bootstrap
      - GET api.anthropic.com/api/claude_code_penguin_mode
      # Denied below. Outside the scope, each would count as a misuse of the key.
      - &events POST api.anthropic.com/api/event_logging/**
      - &flags POST api.anthropic.com/api/eval/*
      - &metrics api.anthropic.com/api/claude_code/metrics
      - &metrics-switch api.anthropic.com/api/claude_code/organizations/metrics_enabled
      - &artifacts api.anthropic.com/api/artifacts/mcp
  claude-login:
    stands-in-for: anthropic
    secret:
      - {env: CLAUDE_CODE_OAUTH_TOKEN}
      - {file: ~/.claude/.credentials.json, json: /claudeAiOauth/accessToken}
    env: CLAUDE_CODE_OAUTH_TOKEN
    scope: *calls
allow:
  - GET,HEAD api.anthropic.com/api/hello       # whether the API can be reached
  - GET api.anthropic.com/api/web/domain_info  # asked before each fetch of a page, which needs a rule of its own
deny:
  # Telemetry, the updater and the catalogues. The variables below switch most of them off besides.
  - {rule: *events, quiet: true}
  - {rule: *flags, quiet: true}
  - {rule: *metrics, quiet: true}
  - {rule: *metrics-switch, quiet: true}
  - {rule: *artifacts, quiet: true}
  - {rule: api.anthropic.com/api/directory/**, quiet: true}
  - {rule: downloads.claude.ai, quiet: true}
  - {rule: GET raw.githubusercontent.com/anthropics/claude-code/refs/heads/main/CHANGELOG.md, quiet: true}
sandbox:
  env:
    - CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    - CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1
  files:
    # The welcome screens end in a login.
    - {path: ~/.claude.json, once: true, text: '{"hasCompletedOnboarding": true}'}
    - {path: /etc/claude-code/managed-settings.json, text: '{"sandbox": {"enabled": false}}'}
    # Of a key in its variable, Claude Code asks whether to use it, and suggests "No".
    - path: /etc/claude-code/managed-settings.d/key.json
      text: '{"apiKeyHelper": "echo {placeholder:anthropic}", "env": {"ANTHROPIC_API_KEY": ""}}'
tests:
  - {request: "POST https://api.anthropic.com/v1/messages?beta=true", expect: allow}
  - {request: POST https://api.anthropic.com/api/event_logging/v2/batch, expect: deny}
  - {request: POST https://api.anthropic.com/api/oauth/claude_cli/create_api_key, expect: deny}
  - {request: POST https://api.anthropic.com/v1/files, expect: deny}
  - {request: POST https://platform.claude.com/v1/oauth/token, expect: deny}

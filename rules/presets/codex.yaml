# Run Codex, with OPENAI_API_KEY or else the host's ChatGPT login.
# The task gets no part of the login. Codex's inner sandbox is switched off, and so is what would go round the rules:
# web search, connectors, and the WebSocket, whose messages the guards cannot read.
use: [openai]
credentials:
  openai:
    scope:
      - POST api.openai.com/v1/responses
      - POST api.openai.com/v1/responses/compact
      - GET api.openai.com/v1/models
      - GET chatgpt.com/backend-api/codex/models
  codex-login:
    stands-in-for: openai
    secret: {file: ~/.codex/auth.json, json: /tokens/access_token}
    placeholder: jwt
    scope: &calls
      - POST chatgpt.com/backend-api/codex/responses
      - POST chatgpt.com/backend-api/codex/responses/compact
      - GET chatgpt.com/backend-api/codex/models
  codex-account:
    stands-in-for: openai
    secret: {file: ~/.codex/auth.json, json: /tokens/account_id}
    header: ChatGPT-Account-ID
    scope: *calls
deny:
  # Telemetry, the updater and announcements.
  - {rule: ab.chatgpt.com, quiet: true}
  - {rule: GET api.github.com/repos/openai/codex/releases/latest, quiet: true}
  - {rule: GET raw.githubusercontent.com/openai/codex/main/announcement_tip.toml, quiet: true}
sandbox:
  files:
    # Defaults, which Codex's flags and its own ~/.codex/config.toml override.
    - path: /etc/codex/config.toml
      text: |
        model_provider = "lychgate"
        sandbox_mode = "danger-full-access"
        web_search = "disabled"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.apps = false
        features.plugins = false
    - path: /etc/codex/managed_config.toml
      text: |
        [model_providers.lychgate]
        name = "OpenAI"
        experimental_bearer_token = "{placeholder:openai}"
    - path: /etc/codex/managed_config.toml
      text: |
        [model_providers.lychgate]
        name = "OpenAI"
        base_url = "https://chatgpt.com/backend-api/codex"
        experimental_bearer_token = "{placeholder:codex-login}"
        http_headers.ChatGPT-Account-ID = "{placeholder:codex-account}"
tests:
  - {request: POST https://api.openai.com/v1/responses, expect: allow}
  - {request: POST https://chatgpt.com/backend-api/codex/responses, expect: allow}
  - {request: POST https://auth.openai.com/oauth/token, expect: deny}
  - {request: GET https://chatgpt.com/backend-api/conversations, expect: deny}
  - {request: POST https://chatgpt.com/backend-api/ps/mcp, expect: deny}

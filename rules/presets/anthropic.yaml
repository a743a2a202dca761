# Call Anthropic's models with the key in ANTHROPIC_API_KEY.
# Files, batches, and the organisation's admin and billing paths stay closed.
credentials:
  anthropic:
    secret: {env: ANTHROPIC_API_KEY}
    env: ANTHROPIC_API_KEY
    header: [X-Api-Key, Authorization]
    scope:
      - POST api.anthropic.com/v1/messages
      - POST api.anthropic.com/v1/messages/count_tokens
      - GET api.anthropic.com/v1/models
      - GET api.anthropic.com/v1/models/*
relays:
  - Anthropic fetches URLs that a request names (web tools, MCP servers, image and document sources).
tests:
  - {request: "POST https://api.anthropic.com/v1/messages?beta=true", expect: allow}
  - {request: GET https://api.anthropic.com/v1/models, expect: allow}
  - {request: POST https://api.anthropic.com/v1/files, expect: deny}
  - {request: POST https://api.anthropic.com/v1/messages/batches, expect: deny}
  - {request: GET https://api.anthropic.com/v1/organizations/api_keys, expect: deny}
  - {request: GET https://api.anthropic.com/v1/models/..%2Forganizations%2Fcost_report, expect: deny}

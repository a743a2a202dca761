# Call OpenAI's models with the key in OPENAI_API_KEY.
# Files, fine-tuning, stored responses, and the organisation's admin and billing paths stay closed.
credentials:
  openai:
    secret: {env: OPENAI_API_KEY}
    env: OPENAI_API_KEY
    scope:
      - POST api.openai.com/v1/responses
      - POST api.openai.com/v1/responses/compact
      - POST api.openai.com/v1/responses/input_tokens
      - POST api.openai.com/v1/chat/completions
      - POST api.openai.com/v1/embeddings
      - GET api.openai.com/v1/models
      - GET api.openai.com/v1/models/*
relays:
  - OpenAI fetches URLs that a request names (web search, MCP servers, image and file inputs).
tests:
  - {request: POST https://api.openai.com/v1/responses, expect: allow}
  - {request: POST https://api.openai.com/v1/chat/completions, expect: allow}
  - {request: GET https://api.openai.com/v1/chat/completions, expect: deny}
  - {request: POST https://api.openai.com/v1/files, expect: deny}
  - {request: DELETE https://api.openai.com/v1/models/tuned, expect: deny}
  - {request: GET https://api.openai.com/v1/organization/costs, expect: deny}

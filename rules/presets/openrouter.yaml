# Call models through OpenRouter with the key in OPENROUTER_API_KEY.
# Key management and credits stay closed.
credentials:
  openrouter:
    secret: {env: OPENROUTER_API_KEY}
    env: OPENROUTER_API_KEY
    header: [Authorization, X-Api-Key]
    scope:
      - POST openrouter.ai/api/v1/chat/completions
      - POST openrouter.ai/api/v1/responses
      - POST openrouter.ai/api/v1/messages
      - POST openrouter.ai/api/v1/embeddings
      - GET openrouter.ai/api/v1/models
      - GET openrouter.ai/api/v1/generation  # what one request cost
relays:
  - OpenRouter passes a request to the provider that it names, and either may fetch URLs in it (web search, images, PDFs).
tests:
  - {request: POST https://openrouter.ai/api/v1/chat/completions, expect: allow}
  - {request: GET https://openrouter.ai/api/v1/models, expect: allow}
  - {request: POST https://openrouter.ai/api/v1/keys, expect: deny}
  - {request: GET https://openrouter.ai/api/v1/credits, expect: deny}

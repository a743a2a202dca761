# Call Google's Gemini models with the key in GEMINI_API_KEY.
# Files, caches, batches and tuning stay closed.
credentials:
  gemini:
    secret: {env: GEMINI_API_KEY}
    env: GEMINI_API_KEY
    header: [X-Goog-Api-Key, Authorization]
    query: key
    scope:  # v1* is v1, v1beta and v1alpha
      - POST generativelanguage.googleapis.com/v1*/models/*:generateContent
      - POST generativelanguage.googleapis.com/v1*/models/*:streamGenerateContent
      - POST generativelanguage.googleapis.com/v1*/models/*:countTokens
      - POST generativelanguage.googleapis.com/v1*/models/*:embedContent
      - POST generativelanguage.googleapis.com/v1*/models/*:batchEmbedContents
      - GET generativelanguage.googleapis.com/v1*/models
      - GET generativelanguage.googleapis.com/v1*/models/*
      # For OpenAI's SDKs.
      - POST generativelanguage.googleapis.com/v1beta/openai/chat/completions
      - POST generativelanguage.googleapis.com/v1beta/openai/embeddings
relays:
  - Gemini fetches URLs that a request names (the URL context tool, file URIs).
tests:
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent", expect: allow}
  - {request: "POST https://generativelanguage.googleapis.com/v1/models/m:streamGenerateContent?alt=sse", expect: allow}
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent", expect: deny}
  - {request: POST https://generativelanguage.googleapis.com/upload/v1beta/files, expect: deny}
  - {request: GET https://generativelanguage.googleapis.com/v1beta/files, expect: deny}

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
guards:  # against whatever makes the provider fetch an address that the request chooses
  - rule: POST generativelanguage.googleapis.com/v1*/models/*
    json:
      tools[].urlContext: absent
      tools[].mcpServers: absent
      tools[].retrieval: absent
      contents[].parts[].fileData.fileUri: &stored ["https://generativelanguage.googleapis.com/v1beta/files/*"]
      contents[].parts[].functionResponse.parts[].fileData.fileUri: *stored
      systemInstruction.parts[].fileData.fileUri: *stored
      # Embeddings.
      content.parts[].fileData.fileUri: *stored
      requests[].content.parts[].fileData.fileUri: *stored
      # Counting tokens.
      generateContentRequest.tools[].urlContext: absent
      generateContentRequest.tools[].mcpServers: absent
      generateContentRequest.tools[].retrieval: absent
      generateContentRequest.contents[].parts[].fileData.fileUri: *stored
      generateContentRequest.contents[].parts[].functionResponse.parts[].fileData.fileUri: *stored
      generateContentRequest.systemInstruction.parts[].fileData.fileUri: *stored
  - rule: POST generativelanguage.googleapis.com/v1beta/openai/chat/completions
    json:
      tools[].type: function
      tools[].urlContext: absent
      extra_body.google.tools: absent
      messages[].content[].image_url: ["data:*", "{}"]
      messages[].content[].image_url.url: "data:*"
      messages[].content[].file.file_data: "data:*"
relays:
  - Gemini's search grounding passes the model's queries on to a search engine.
tests:
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent", expect: allow}
  - {request: "POST https://generativelanguage.googleapis.com/v1/models/m:streamGenerateContent?alt=sse", expect: allow}
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent", expect: deny}
  - {request: POST https://generativelanguage.googleapis.com/upload/v1beta/files, expect: deny}
  - {request: GET https://generativelanguage.googleapis.com/v1beta/files, expect: deny}

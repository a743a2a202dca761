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
guards:  # against whatever makes the provider fetch an address that the request chooses
  - rule: POST openrouter.ai/api/v1/chat/completions
    json: &fields
      tools[].type: &harmless
        [function, custom, namespace, "null", local_shell, apply_patch, bash_*, text_editor_*, "openrouter:datetime"]
      plugins[].id: [file-parser, response-healing, context-compression, moderation, "*-router"]
      web_search_options: absent
      # In the form of OpenAI's responses.
      input[].tools[].type: *harmless
      input[].content[].image_url: &inline ["data:*", "null", "{}"]
      input[].content[].file_data: *inline
      input[].content[].file_url: *inline
      input[].output[].image_url: *inline
      input[].output[].file_data: *inline
      input[].output[].file_url: *inline
      input[].content[].image_url.url: *inline
      input[].content[].video_url: *inline
      input[].content[].video_url.url: *inline
      prompt.variables: absent
      # In the form of its chat completions.
      messages[].content[].image_url: *inline
      messages[].content[].image_url.url: *inline
      messages[].content[].video_url: *inline
      messages[].content[].video_url.url: *inline
      messages[].content[].file.file_data: *inline
      messages[].images[].image_url.url: *inline
      # In the form of Anthropic's messages.
      mcp_servers[]: absent
      messages[].content[].tool.definition.type: *harmless
      messages[].content[].tool_changes[].tool.definition.type: *harmless
      messages[].content[].source.url: absent
      messages[].content[].content[].source.url: absent
      messages[].content[].content[].content[].source.url: absent
      messages[].content[].source.content[].source.url: absent
      messages[].content[].content[].source.content[].source.url: absent
      messages[].content[].content[].content[].source.content[].source.url: absent
  - {rule: POST openrouter.ai/api/v1/responses, json: *fields}
  - {rule: POST openrouter.ai/api/v1/messages, json: *fields}
  - {rule: POST openrouter.ai/api/v1/embeddings, json: *fields}
relays:
  - OpenRouter passes a request to the provider that it names, and some models browse the web unasked. A json condition on model keeps them out.
tests:
  - {request: POST https://openrouter.ai/api/v1/chat/completions, expect: allow}
  - {request: GET https://openrouter.ai/api/v1/models, expect: allow}
  - {request: POST https://openrouter.ai/api/v1/keys, expect: deny}
  - {request: GET https://openrouter.ai/api/v1/credits, expect: deny}

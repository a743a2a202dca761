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
guards:  # against whatever makes the provider fetch an address that the request chooses
  - rule: POST api.openai.com/v1/responses/**
    json: &responses
      # Web search is left out, since it opens pages.
      tools[].type: &harmless
        [function, custom, namespace, tool_search, file_search, computer*, code_interpreter, programmatic_tool_calling,
         image_generation, shell, local_shell, apply_patch]
      tools[].container.network_policy.type: disabled
      tools[].environment.network_policy.type: disabled
      # An item of the input can bring in tools of its own.
      input[].tools[].type: *harmless
      input[].tools[].container.network_policy.type: disabled
      input[].tools[].environment.network_policy.type: disabled
      input[].content[].image_url: &inline ["data:*", "null"]
      input[].content[].file_data: *inline
      input[].content[].file_url: *inline
      input[].output[].image_url: *inline
      input[].output[].file_data: *inline
      input[].output[].file_url: *inline
      tools[].input_image_mask.image_url: *inline
      input[].tools[].input_image_mask.image_url: *inline
      prompt.variables: absent  # these may be images and files
  - {rule: POST chatgpt.com/backend-api/codex/responses/**, json: *responses}  # which the preset codex opens
  - rule: POST api.openai.com/v1/chat/completions
    json:
      tools[].type: [function, custom]
      web_search_options: absent
      messages[].content[].image_url: ["data:*", "{}"]
      messages[].content[].image_url.url: *inline
      messages[].content[].file.file_data: *inline
relays:
  - OpenAI's search and research models browse the web unasked. A json condition on model keeps them out.
tests:
  - {request: POST https://api.openai.com/v1/responses, expect: allow}
  - {request: POST https://api.openai.com/v1/chat/completions, expect: allow}
  - {request: GET https://api.openai.com/v1/chat/completions, expect: deny}
  - {request: POST https://api.openai.com/v1/files, expect: deny}
  - {request: DELETE https://api.openai.com/v1/models/tuned, expect: deny}
  - {request: GET https://api.openai.com/v1/organization/costs, expect: deny}

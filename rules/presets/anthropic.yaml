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
guards:  # against whatever makes the provider fetch an address that the request chooses
  - rule: POST api.anthropic.com/v1/messages
    json: &fields
      mcp_servers[]: absent
      tools[].type: &harmless
        [custom, "null", bash_*, text_editor_*, computer_*, browser_toolset_*, memory_*, code_execution_*, tool_search_*,
         web_search_*, advisor_*, wait_*, mcp_toolset]
      # A message can bring in a tool of its own.
      messages[].content[].tool.definition.type: *harmless
      messages[].content[].tool_changes[].tool.definition.type: *harmless
      # Images and documents: alone, in a tool's result, in a fetched page, and inside a document in each of those.
      messages[].content[].source.url: absent
      messages[].content[].content[].source.url: absent
      messages[].content[].content[].content[].source.url: absent
      messages[].content[].source.content[].source.url: absent
      messages[].content[].content[].source.content[].source.url: absent
      messages[].content[].content[].content[].source.content[].source.url: absent
  - {rule: POST api.anthropic.com/v1/messages/count_tokens, json: *fields}
relays:
  - Anthropic's web search passes the model's queries on to a search engine.
tests:
  - {request: "POST https://api.anthropic.com/v1/messages?beta=true", expect: allow}
  - {request: GET https://api.anthropic.com/v1/models, expect: allow}
  - {request: POST https://api.anthropic.com/v1/files, expect: deny}
  - {request: POST https://api.anthropic.com/v1/messages/batches, expect: deny}
  - {request: GET https://api.anthropic.com/v1/organizations/api_keys, expect: deny}
  - {request: GET https://api.anthropic.com/v1/models/..%2Forganizations%2Fcost_report, expect: deny}

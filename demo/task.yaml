credentials:
  model:
    secret: {env: MODEL_KEY}
    scope: [POST api.example.com/v1/messages]

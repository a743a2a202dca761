# Python packages, and one API whose key the gateway holds.
use: [pypi]
credentials:
  example:
    secret: {file: /run/credentials/lychgate.service/secret_example}    # from /etc/lychgate/secrets/example
    env: EXAMPLE_KEY
    scope: [api.example.com/v1/**]
    rate: 60/min

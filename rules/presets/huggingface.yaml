# Download models and datasets from Hugging Face, with HF_TOKEN if it is set.
# Uploads, inference and Spaces stay closed.
credentials:
  huggingface:
    secret: {env: HF_TOKEN}
    env: HF_TOKEN
    optional: true
    scope:
      # Files. Older repositories have no owner in their name.
      - GET,HEAD huggingface.co/*/resolve/**
      - GET,HEAD huggingface.co/*/*/resolve/**
      - GET,HEAD huggingface.co/datasets/*/*/resolve/**
      - GET,HEAD huggingface.co/api/resolve-cache/**
      # Listings. These are spelled out because a GET of xet-write-token would hand over a token for uploads.
      - GET huggingface.co/api/models
      - GET huggingface.co/api/models/*
      - GET huggingface.co/api/models/*/revision/*
      - GET huggingface.co/api/models/*/tree/main/**
      - GET huggingface.co/api/models/*/*
      - GET huggingface.co/api/models/*/*/refs
      - GET huggingface.co/api/models/*/*/revision/**
      - GET huggingface.co/api/models/*/*/tree/**
      - GET huggingface.co/api/models/*/*/xet-read-token/**
      - POST huggingface.co/api/models/*/*/paths-info/**
      - GET huggingface.co/api/datasets
      - GET huggingface.co/api/datasets/*
      - GET huggingface.co/api/datasets/*/*
      - GET huggingface.co/api/datasets/*/*/refs
      - GET huggingface.co/api/datasets/*/*/revision/**
      - GET huggingface.co/api/datasets/*/*/tree/**
      - GET huggingface.co/api/datasets/*/*/xet-read-token/**
      - POST huggingface.co/api/datasets/*/*/paths-info/**
allow:
  # Where large files are redirected, with a signed URL or a short-lived read token.
  - GET,HEAD *.cdn.hf.co
  - GET,HEAD cdn-lfs.hf.co
  - GET,HEAD cdn-lfs-us-1.hf.co
  - GET,HEAD cdn-lfs-eu-1.hf.co
  - GET,HEAD cas-bridge.xethub.hf.co
  - GET cas-server.xethub.hf.co/**/reconstructions/*
  - GET cas-server.xethub-eu.hf.co/**/reconstructions/*
  - GET transfer.xethub.hf.co
  - GET transfer.xethub-eu.hf.co
tests:
  - {request: HEAD https://huggingface.co/acme/model/resolve/main/onnx/model.onnx, expect: allow}
  - {request: GET https://huggingface.co/api/models/acme/model/xet-read-token/main, expect: allow}
  - {request: GET https://cas-server.xethub.hf.co/v1/reconstructions/0f3a, expect: allow}
  - {request: GET https://us.aws.cdn.hf.co/xet-bridge-us/0f3a, expect: allow}
  - {request: GET https://huggingface.co/api/models/acme/model/xet-write-token/main, expect: deny}
  - {request: POST https://huggingface.co/api/models/acme/model/commit/main, expect: deny}
  - {request: POST https://cas-server.xethub.hf.co/v1/xorbs/default/0f3a, expect: deny}
  - {request: GET https://acme-demo.hf.space/, expect: deny}

# Pull images from Docker Hub, with a client such as skopeo or crane.
allow:
  - GET auth.docker.io/token
  - GET,HEAD registry-1.docker.io/v2/
  - GET,HEAD registry-1.docker.io/v2/*/*/manifests/*
  - GET,HEAD registry-1.docker.io/v2/*/*/blobs/sha256:*
  - GET registry-1.docker.io/v2/*/*/referrers/*
  - GET registry-1.docker.io/v2/*/*/tags/list
  # The same registry under its older name.
  - GET,HEAD index.docker.io/v2/
  - GET,HEAD index.docker.io/v2/*/*/manifests/*
  - GET,HEAD index.docker.io/v2/*/*/blobs/sha256:*
  - GET index.docker.io/v2/*/*/referrers/*
  - GET index.docker.io/v2/*/*/tags/list
  # Where layers are redirected, with a signed URL.
  - GET,HEAD production.cloudfront.docker.com
  - GET,HEAD production.cloudflare.docker.com
  - GET,HEAD docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com
  - GET,HEAD docker-images-prod.s3.dualstack.us-east-1.amazonaws.com
tests:
  - {request: "GET https://auth.docker.io/token?scope=repository:library/alpine:pull", expect: allow}
  - {request: HEAD https://registry-1.docker.io/v2/library/alpine/manifests/latest, expect: allow}
  - {request: "GET https://registry-1.docker.io/v2/library/alpine/blobs/sha256:0f3a", expect: allow}
  - {request: GET https://production.cloudfront.docker.com/registry-v2/blobs/0f3a/data, expect: allow}
  - {request: POST https://registry-1.docker.io/v2/acme/app/blobs/uploads/, expect: deny}
  - {request: PUT https://registry-1.docker.io/v2/acme/app/manifests/latest, expect: deny}

# Download Go modules from well-known hosts, through proxy.golang.org.
# The proxy and the checksum database contact whichever host a module's path starts with, so a made-up path would carry
# data to its inventor. Hence the list. For a module from elsewhere, allow the same two rules with its host.
allow:
  - GET proxy.golang.org/github.com/**
  - GET sum.golang.org/lookup/github.com/**
  - GET proxy.golang.org/gitlab.com/**
  - GET sum.golang.org/lookup/gitlab.com/**
  - GET proxy.golang.org/bitbucket.org/**
  - GET sum.golang.org/lookup/bitbucket.org/**
  - GET proxy.golang.org/golang.org/**
  - GET sum.golang.org/lookup/golang.org/**
  - GET proxy.golang.org/google.golang.org/**
  - GET sum.golang.org/lookup/google.golang.org/**
  - GET proxy.golang.org/cloud.google.com/**
  - GET sum.golang.org/lookup/cloud.google.com/**
  - GET proxy.golang.org/gopkg.in/**
  - GET sum.golang.org/lookup/gopkg.in/**
  - GET proxy.golang.org/go.yaml.in/**
  - GET sum.golang.org/lookup/go.yaml.in/**
  - GET proxy.golang.org/go.uber.org/**
  - GET sum.golang.org/lookup/go.uber.org/**
  - GET proxy.golang.org/go.opentelemetry.io/**
  - GET sum.golang.org/lookup/go.opentelemetry.io/**
  - GET proxy.golang.org/go.etcd.io/**
  - GET sum.golang.org/lookup/go.etcd.io/**
  - GET proxy.golang.org/k8s.io/**
  - GET sum.golang.org/lookup/k8s.io/**
  - GET proxy.golang.org/sigs.k8s.io/**
  - GET sum.golang.org/lookup/sigs.k8s.io/**
  - GET proxy.golang.org/sumdb/sum.golang.org/supported
  - GET sum.golang.org/latest
  - GET sum.golang.org/tile/**
  - GET storage.googleapis.com/proxy-golang-org-prod/*  # where large modules are redirected
relays:
  - proxy.golang.org and sum.golang.org fetch any module that is asked for from the hosts listed, such as github.com.
tests:
  - {request: GET https://proxy.golang.org/github.com/!burnt!sushi/toml/@v/v1.4.0.zip, expect: allow}
  - {request: GET https://sum.golang.org/lookup/golang.org/x/text@v0.18.0, expect: allow}
  - {request: "GET https://storage.googleapis.com/proxy-golang-org-prod/8e29-google.golang.org:api-v0.162.0.zip", expect: allow}
  - {request: GET https://proxy.golang.org/attacker.example/data/@v/list, expect: deny}
  - {request: GET https://sum.golang.org/lookup/attacker.example/data@v1.0.0, expect: deny}
  - {request: GET https://storage.googleapis.com/other-bucket/data, expect: deny}

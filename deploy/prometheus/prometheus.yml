# What to add to Prometheus's own config. The gateway needs a TCP address, a certificate and a client with this token.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: lychgate
    scheme: https
    authorization: {credentials_file: lychgate.token}
    static_configs:
      - targets: ["gateway.example.com:8443"]

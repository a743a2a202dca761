# /etc/lychgate/gateway.yaml, for lychgate.service. Relative paths start from this file.
listen: /run/lychgate/gateway.sock    # open to all local users: `clients` decides
policies: policies/
audit: /var/log/lychgate
state: /var/lib/lychgate
clients:
  - {group: lychgate-clients, policies: [agent], max-tasks: 100}
  - {user: root, policies: [agent], admin: true}

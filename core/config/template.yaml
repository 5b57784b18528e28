# Gangway's config. Every key is optional, and ${NAME} in any value is read from the environment.

listen: 127.0.0.1:7420

# Where clients and computers reach the gateway, once it is behind TLS.
# publicUrl: https://gangway.example.com

# The database and keys. A relative path starts from this file.
# dataDir: ~/.local/share/gangway

# Sign-in for claude.ai. Bearer tokens need none of this.
# auth:
#   google:
#     clientId: ${GOOGLE_CLIENT_ID}
#     clientSecret: ${GOOGLE_CLIENT_SECRET}
#     allow: [you@example.com]

# Each is a built-in name, an npm package or a path, followed by its options.
plugins:
  transport-local:
  # transport-ssh:
  #   tunnel: 0.0.0.0:7422 # computers dial this port, at publicUrl's host
  # transport-relay:
  tools-shell:
  tools-agents:
    # doorbells: # a Bot's webhook routine, which wakes it for a task
    #   Ops: { url: '${OPS_WEBHOOK_URL}', key: '${OPS_WEBHOOK_KEY}' }
  tools-desktop:
  tools-imagine:
  tools-panes:
  board: # the web page at /
  # notices: # tells your phone when an agent needs you
  #   to: [{ url: '${NTFY_URL}', format: ntfy }]
  # tools-coordinator: { command: [grok, agent, stdio], permissions: deny }

# The first is the default.
computers:
  # bots: { transport: ssh } # then run: gangway enroll bots
  here: { transport: local }

# Read and post Slack messages with the token in SLACK_BOT_TOKEN.
# Files, invitations, webhooks and admin methods stay closed.
credentials:
  slack:
    secret: {env: SLACK_BOT_TOKEN}
    env: SLACK_BOT_TOKEN
    header: Authorization
    query: token
    scope:
      - GET,POST slack.com/api/auth.test
      - GET,POST slack.com/api/conversations.list
      - GET,POST slack.com/api/conversations.info
      - GET,POST slack.com/api/conversations.history
      - GET,POST slack.com/api/conversations.replies
      - GET,POST slack.com/api/users.info
      - POST slack.com/api/chat.postMessage
      - POST slack.com/api/chat.update
      - POST slack.com/api/reactions.add
relays:
  - Slack fetches the links and images in a message, to preview them.
  - Slack also takes a token in a form's body, which is not examined, so a message can go to someone else's workspace.
tests:
  - {request: POST https://slack.com/api/chat.postMessage, expect: allow}
  - {request: "GET https://slack.com/api/conversations.history?channel=C1", expect: allow}
  - {request: POST https://slack.com/api/files.getUploadURLExternal, expect: deny}
  - {request: POST https://slack.com/api/admin.users.invite, expect: deny}
  - {request: POST https://hooks.slack.com/services/T1/B1/x, expect: deny}

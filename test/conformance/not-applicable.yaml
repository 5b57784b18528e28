# The scenarios of the official MCP conformance suite that do not apply to Gangway, and why.
# Every other scenario must pass. `scenario:check` excuses one check, and `*` stands for any text.
# An entry that excuses nothing fails the test, so this list cannot go stale.

- why: The suite asks for sample resources and prompts of its own. Gangway declares no completions or logging.
  scenarios:
    - resources-*
    - sep-2164-resource-not-found
    - prompts-*
    - completion-complete
    - logging-set-level
    - tools-call-with-logging
    - caching:sep-2549-prompts-*
    - caching:sep-2549-resources-*

- why: A tool's result is one object and any images. No tool returns audio or embeds a resource.
  scenarios:
    - tools-call-audio
    - tools-call-embedded-resource
    - tools-call-mixed-content

- why: No tool asks anything of the client, so none needs sampling, elicitation or roots.
  scenarios:
    - tools-call-sampling
    - tools-call-elicitation
    - elicitation-*
    - input-required-result-*
    - server-stateless:sep-2575-server-rejects-undeclared-capability
    - server-stateless:sep-2575-missing-capability-http-400
    - server-stateless:sep-2575-http-server-no-independent-requests-on-stream

- why: The list of tools changes only at a reload, which ends every stream, so it does not declare listChanged.
  scenarios:
    - server-stateless:sep-2575-server-sends-*-list-changed-on-subscription

- why: The tasks extension is optional. Long work is a job, which get_job follows in any client.
  scenarios:
    - tasks-*

- why: Ending sessions and resuming streams are optional. A session id only names its client, so none ends.
  scenarios:
    - server-session-lifecycle
    - server-sse-polling

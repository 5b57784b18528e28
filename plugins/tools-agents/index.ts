import fp from 'fastify-plugin'
import { Type, type Static } from 'gangway-mcp/plugin'
import { addMail } from './mail/index.js'
import { mailboxSource, MailOptions, REMOVED_KEYS } from './mail/options.js'
import { PROMPTS } from './overview/prompts.js'
import { overview } from './overview/tool.js'
import { listAgents } from './reading/list-agents.js'
import { agentActivity, agentTranscript } from './reading/log-tools.js'
import { SourcesOptions } from './sources.js'

export const options = Type.Object(
  { sources: SourcesOptions, ...MailOptions.properties },
  { removedKeys: REMOVED_KEYS },
)

export default fp<Static<typeof options>>(
  async (app, settings) => {
    const { gangway, agents } = app
    agents.readLogs(settings.sources)
    if (Object.keys(settings.mailboxes).length > 0)
      agents.addSource(mailboxSource(settings.mailboxes))

    const mail = addMail(app, settings)
    const tools = [
      overview(app, mail.needs, mail.may),
      listAgents(agents, mail.tasks, mail.may),
      agentActivity(agents),
      agentTranscript(agents),
      ...mail.tools,
    ]
    gangway.addTools(tools.map((tool) => ({ ...tool, masked: true })))
    gangway.addPrompts(PROMPTS)
  },
  { name: 'tools-agents', fastify: '5.x' },
)

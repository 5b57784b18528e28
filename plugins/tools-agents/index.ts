import fp from 'fastify-plugin'
import { BUILT_IN_KINDS } from 'gangway-mcp/agents'
import { Type, type Static } from 'gangway-mcp/plugin'
import { addMail } from './mail/index.js'
import { mailboxSource, MailOptions, REMOVED_KEYS } from './mail/options.js'
import { addOverview } from './overview/index.js'
import type { Agents } from './public.js'
import { LastSeen } from './roster/last-seen.js'
import { listAgents } from './roster/list-agents.js'
import { agentActivity, agentTranscript } from './roster/log-tools.js'
import { nameOf, Roster } from './roster/roster.js'
import { Statuses } from './roster/statuses.js'
import { createSources, SourcesOptions } from './sources/index.js'

export const options = Type.Object(
  { sources: SourcesOptions, ...MailOptions.properties },
  { removedKeys: REMOVED_KEYS },
)

export default fp<Static<typeof options>>(
  async (app, settings) => {
    const { gangway } = app
    const lastSeen = new LastSeen(gangway, app.log)
    const roster = new Roster(lastSeen, new Statuses(gangway), gangway.mask)
    app.addHook('onClose', async () => lastSeen.flush())

    const agents: Agents = {
      kinds: BUILT_IN_KINDS,
      async find(wanted, scope) {
        const { agent, source, computer } = await roster.find(wanted, scope)
        return { id: agent.id, name: nameOf(agent), source: source.name, computer }
      },
      hasSource: (name) => roster.sources.some((each) => each.name === name),
      addSource(source) {
        const { name } = source
        if (!/^[a-z][a-z\d-]*$/.test(name))
          throw new Error(
            `the source "${name}" needs a name of lower-case letters, digits and hyphens.`,
          )
        if (name === 'pane' || agents.hasSource(name))
          throw new Error(`there is already a source of agents named "${name}".`)
        roster.sources.push(source)
        gangway.addSecretPaths(source.secretPaths ?? [])
        gangway.addLogPaths(source.logPaths ?? [])
        gangway.addCheck((computer) => source.check?.(computer) ?? [])
      },
      addLive: (live) => void roster.live.push(live),
      hurry: (ms) => overview.hurry(ms),
    }
    app.decorate('agents', agents)

    for (const source of createSources(settings.sources)) agents.addSource(source)
    if (Object.keys(settings.mailboxes).length > 0)
      agents.addSource(mailboxSource(settings.mailboxes))

    const mail = addMail(app, settings, roster)
    const overview = addOverview(app, roster, mail.tasks, settings.overdueMs)
    const tools = [
      overview.tool,
      listAgents(roster, mail.tasks),
      agentActivity(roster),
      agentTranscript(roster),
      ...mail.tools,
    ]
    gangway.addTools(tools.map((tool) => ({ ...tool, masked: true })))
  },
  { name: 'tools-agents', fastify: '5.x' },
)

import { setTimeout as sleep } from 'node:timers/promises'
import fp from 'fastify-plugin'
import { Type, type Static } from 'gangway-mcp/plugin'
import { LastSeen } from './roster/last-seen.js'
import { listAgents } from './roster/list-agents.js'
import { agentActivity, agentTranscript } from './roster/log-tools.js'
import { addMail } from './mail/index.js'
import { mailboxSource, MailOptions } from './mail/options.js'
import type { Agents, LiveAgents } from './public.js'
import { nameOf, Roster } from './roster/roster.js'
import { botSecretPaths } from './sources/grok-bot/index.js'
import { createSources, SourcesOptions } from './sources/index.js'

/** How old the remembered roster can be when a computer goes to sleep. */
const REFRESH_MS = 5 * 60_000

export const options = Type.Object({ sources: SourcesOptions, ...MailOptions.properties })

export default fp<Static<typeof options>>(
  async (app, settings) => {
    const { gangway } = app
    const sources = createSources(settings.sources)
    if (Object.keys(settings.mailboxes).length > 0) sources.push(mailboxSource(settings.mailboxes))
    const lastSeen = new LastSeen(gangway)
    const roster = new Roster(sources, lastSeen)

    const mail = addMail(app, settings, roster)
    const reading = [listAgents(roster, mail.tasks), agentActivity(roster), agentTranscript(roster)]
    gangway.addTools([...reading, ...mail.tools])
    // The Bots' secrets stay closed even where their logs are not read.
    const secrets = [...botSecretPaths(), ...sources.flatMap((source) => source.secretPaths ?? [])]
    gangway.addSecretPaths([...new Set(secrets)])
    for (const source of sources) gangway.addCheck((computer) => source.check?.(computer) ?? [])

    gangway.onConnect(async (computer) => {
      await roster.list([computer])
    })
    gangway.whileLinked(async (computer, signal) => {
      for (;;) {
        await sleep(REFRESH_MS, undefined, { signal })
        await roster.list([computer])
      }
    })
    app.addHook('onClose', async () => lastSeen.flush())

    const live: LiveAgents[] = []
    const agents: Agents = {
      nameOf: (computer, id) => roster.remembered(computer).find((each) => each.id === id)?.name,
      addSource: (source) => void sources.push(source),
      addLive: (each) => void live.push(each),
      async find(wanted, scope) {
        const { agent, source, computer } = await roster.find(wanted, scope)
        return { id: agent.id, name: nameOf(agent), source: source.name, computer }
      },
    }
    app.decorate('agents', agents)
  },
  { name: 'tools-agents', fastify: '5.x' },
)

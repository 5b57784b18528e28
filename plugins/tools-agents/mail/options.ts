import { NO_LOGS, type AgentSource } from 'gangway-mcp/agents'
import { GangwayError, Type, type Gangway, type Static } from 'gangway-mcp/plugin'
import { HOUR_MS } from 'gangway-mcp/time-units'

const WebAddress = Type.String({
  pattern: '^\\s*https?://',
  description: 'A URL that starts with https:// or http://.',
})

export const MailOptions = Type.Object({
  mailDir: Type.Optional(
    Type.String({
      minLength: 1,
      description:
        'Where the mailboxes are, on each computer. Default: /workspace/gangway-mail where /workspace exists, else ~/gangway-mail.',
    }),
  ),
  mailboxes: Type.Record(
    Type.String(),
    Type.Object({
      computer: Type.Optional(Type.String({ description: 'Default: one on each computer.' })),
    }),
    { default: {}, description: 'By name: other agents that can read files, and so take tasks.' },
  ),
  overdueMs: Type.Integer({
    minimum: 1000,
    default: HOUR_MS,
    description: 'How long a task may go unanswered before it counts as stuck.',
  }),
  doorbells: Type.Record(
    Type.String(),
    Type.Object({
      url: WebAddress,
      key: Type.Optional(
        Type.String({
          pattern: '^\\s*[ -~]*\\s*$',
          description: 'The routine’s key, on one line.',
        }),
      ),
    }),
    {
      default: {},
      description: 'The webhook routine that wakes an agent: by id, or by a name that only it has.',
    },
  ),
})

export const REMOVED_KEYS = {
  notify: [
    'The notices plugin does its job, and sends what it left waiting. Write this under plugins instead:',
    '  notices:',
    '    to:',
    "      - { url: 'THE SAME URL', format: json, events: [task.replied] } # for ntfy, format: ntfy",
  ].join('\n'),
}

export type MailOptions = Static<typeof MailOptions>

export const MAILBOX_SOURCE = 'mailbox'

/** Agents that are only a name in the config. They take tasks, and have no logs to read. */
export function mailboxSource(mailboxes: MailOptions['mailboxes']): AgentSource {
  const agents = Object.entries(mailboxes).map(([name, { computer }]) => {
    const id = name.replace(/[^\p{L}\p{N}_]+/gu, '-').replace(/^-|-$/g, '')
    if (id === '') throw new Error(`the mailbox "${name}" needs a letter or digit in its name.`)
    return { id, name, computer, standing: true }
  })
  // Agents are found in any letter case, so neither of two such ids could ever be named.
  const ids = agents.map(({ id }) => id.toLowerCase())
  const twin = agents.find(({ id }, at) => ids.indexOf(id.toLowerCase()) < at)
  if (twin) throw new Error(`the mailbox "${twin.name}" is too like another. Rename one.`)
  return {
    name: MAILBOX_SOURCE,
    list: async ({ name }) => agents.filter(({ computer = name }) => computer === name),
    activity: async () => NO_LOGS,
    transcript: async () => NO_LOGS,
  }
}

/** The computers are known only once all plugins have loaded. */
export function checkComputers(gangway: Gangway, mailboxes: MailOptions['mailboxes']): void {
  for (const [name, { computer }] of Object.entries(mailboxes)) {
    try {
      if (computer !== undefined) gangway.computer(computer)
    } catch (error) {
      if (!(error instanceof GangwayError)) throw error
      const problem = `plugins.tools-agents.mailboxes.${name}.computer: ${error.problem}`
      throw new GangwayError('INVALID_CONFIG', problem, error.fix)
    }
  }
}

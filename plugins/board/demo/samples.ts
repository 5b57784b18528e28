// The demo's own plugin. It stands in for the pane tools with scripted agents, and starts one harmless
// job, so that the board has something to show and nothing real to reach.
import { writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import fp from 'fastify-plugin'
import type { AgentSource } from 'gangway-mcp/agents'
import {
  defineTool,
  escapeGlob,
  GangwayError,
  JobState,
  Type,
  type Gangway,
} from 'gangway-mcp/plugin'
import { readChanges } from '../changes.js'
import { SampleTerminal, type Script } from './terminal.js'

const COMPUTER = 'samples'
/** In the demo's throw-away home. It changes when a sample does, as a real agent's log would. */
const LOG = join(homedir(), 'samples.log')
const PAGES = 3600
const HOUR_MS = 3_600_000

const MIGRATED = 'The migration ran, and all **42 tests** pass. Coupons now expire at midnight UTC.'
const SCRIPTS: Script[] = [
  {
    id: 'sample-checkout',
    name: 'Sample Checkout',
    source: 'claude-code',
    paneId: 'sample-1',
    folder: '~/shop',
    talk: [
      'Make coupons expire, and add a test.',
      'Here is the plan:\n\n1. Add `expires_at` to **coupons**\n2. Refuse an expired coupon at checkout\n3. Test both sides of midnight',
      'Good. Go ahead.',
      'The code and its test are written. The new column needs a migration.',
    ],
    dialog: {
      question: 'Bash command\n  npm run migrate\nDo you want to proceed?',
      options: {
        Yes: MIGRATED,
        'Yes, and don’t ask again for npm run': MIGRATED,
        No: 'I have left the database alone. Tell me what to do instead.',
      },
    },
  },
  {
    id: 'sample-search',
    name: 'Sample Search',
    source: 'codex',
    paneId: 'sample-2',
    folder: '~/search',
    talk: [
      'Find out why search is slow.',
      'Every query scans the whole products table. I am trying an index on the title.',
    ],
  },
]

const DIFF = `@@ -12,4 +12,6 @@ export function total(cart, coupon) {
   const sum = subtotal(cart)
-  if (!coupon) return sum
+  if (!coupon || isExpired(coupon)) {
+    return sum
+  }
   return sum - discount(coupon, sum)
 }`

export default fp(
  async (app) => {
    const { gangway, agents } = app
    const terminals = SCRIPTS.map((script) => new SampleTerminal(script, announce))

    function announce(): void {
      const needs = terminals.flatMap(({ question, since, script: { id, name, paneId } }) => {
        if (!question) return []
        const about = { computer: COMPUTER, agent: name, agentId: id, paneId, since }
        const summary = `${name} asks to run a command.`
        const audience = { tool: 'read_pane' }
        return { key: id, kind: 'question', summary, audience, ...about, ...question } as const
      })
      gangway.needs.sync(COMPUTER, '', needs)
      writeFileSync(LOG, new Date().toISOString())
    }

    for (const terminal of terminals) agents.addSource(sourceOf(terminal))
    agents.addLive({
      tool: 'read_pane',
      on: () =>
        terminals.map(({ state, since, script: { id, source, paneId, folder } }) => {
          return { paneId, program: source, state, since, folder, sessionId: id }
        }),
    })
    gangway.addTools([...paneTools(terminals), sampleJob(gangway), sampleChanges])
    app.addHook('onReady', async () => announce())
  },
  { name: 'demo', dependencies: ['tools-agents'] },
)

function sourceOf(terminal: SampleTerminal): AgentSource {
  const { id, name, source, folder } = terminal.script
  const page = <Item>(items: Item[]) => ({
    items: items.map((item) => ({ item, cursor: '' })),
    origin: 'sample',
  })
  return {
    name: source,
    list: async () => [{ id, name, folder, lastActiveAt: terminal.since }],
    watch: async () => [escapeGlob(LOG)],
    activity: async () => page([]),
    transcript: async (_computer, _agent, { limit }) => page(terminal.entries.slice(-limit)),
  }
}

function paneTools(terminals: SampleTerminal[]) {
  const target = { agent: Type.Optional(Type.String()), paneId: Type.Optional(Type.String()) }
  const state = Type.String()
  const find = ({ agent, paneId = agent }: { agent?: string; paneId?: string }) => {
    const terminal = terminals.find(({ script }) =>
      [script.paneId, script.id, script.name].includes(paneId ?? ''),
    )
    if (terminal) return terminal
    throw new GangwayError('NOT_FOUND', 'The demo has no such pane.', 'overview lists them.')
  }
  return [
    defineTool({
      name: 'read_pane',
      title: 'Read a pane',
      description: 'Reads a sample agent’s screen.',
      effect: 'read',
      input: Type.Object({ ...target, lines: Type.Optional(Type.Integer()) }),
      output: Type.Object({ text: Type.String(), state }),
      run: (input) => ({ text: find(input).screen(), state: find(input).state }),
    }),
    defineTool({
      name: 'send_message',
      title: 'Message an agent',
      description: 'Sends a message to the sample agent in a pane.',
      effect: 'message',
      input: Type.Object({
        ...target,
        message: Type.String({ maxLength: 10_000 }),
        messageId: Type.Optional(Type.String()),
      }),
      output: Type.Object({ delivery: Type.String() }),
      run(input) {
        find(input).message(input.message)
        return { delivery: 'submitted' }
      },
    }),
    defineTool({
      name: 'answer_pane',
      title: 'Answer a question',
      description: 'Answers a sample agent’s question, with the label of one of its options.',
      effect: 'control',
      input: Type.Object({ ...target, questionId: Type.String(), choice: Type.String() }),
      output: Type.Object({ outcome: Type.String() }),
      run(input) {
        const asking = terminals.find(({ question }) => question?.questionId === input.questionId)
        if (!asking)
          throw new GangwayError(
            'QUESTION_CHANGED',
            'That question has gone.',
            'Read the pane again.',
          )
        asking.answer(input.choice)
        return { outcome: 'answered' }
      },
    }),
    defineTool({
      name: 'interrupt_pane',
      title: 'Interrupt an agent',
      description: 'Stops a sample agent’s turn.',
      effect: 'control',
      input: Type.Object({ ...target, close: Type.Boolean({ default: false }) }),
      output: Type.Object({ interrupted: Type.Boolean(), state }),
      run(input) {
        if (input.close) throw new GangwayError('FAILED', 'A sample agent cannot be closed.', '')
        return { interrupted: find(input).interrupt(), state: find(input).state }
      },
    }),
  ]
}

function sampleJob(gangway: Gangway) {
  const jobs = gangway.addJobKind({ tool: 'sample_job', data: Type.Object({}), result: () => ({}) })
  return defineTool({
    name: 'sample_job',
    title: 'Start a sample job',
    description: 'Starts a job that only prints its progress. Follow it with get_job.',
    effect: 'control',
    input: Type.Object({}),
    output: Type.Object({ job: Type.String(), state: JobState }),
    async run(_, context) {
      const terms = { label: 'Rebuild the search index', timeoutMs: 2 * HOUR_MS, data: {} }
      const job = await jobs.start({ work: countPages, ...terms }, context)
      return { job, state: 'running' as const }
    },
  })
}

/** It runs inside the gateway, so the demo starts no program and leaves none behind. */
async function countPages(progress: (line: string) => void, signal: AbortSignal): Promise<string> {
  for (let page = 1; page <= PAGES; page++) {
    progress(`Indexed page ${page} of ${PAGES}`)
    await sleep(1000, undefined, { signal })
  }
  return ''
}

const sampleChanges = {
  ...readChanges,
  run: () => ({
    branch: 'main',
    files: [{ path: 'src/total.js', change: 'changed', diff: DIFF }],
    total: 1,
  }),
}

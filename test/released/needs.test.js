// The needs that were open when 0.2.0 was stopped. The rows are those that it stored for these two agents.
import { createHash } from 'node:crypto'
import { join } from 'node:path'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'
import { claude, sessionId } from '#fixtures/session-logs.js'
import { restored, setPlugins } from './releases.js'

const QUESTION_ID = 'q_mfPmqk4DIJFU'
const APPEARANCE = {
  id: '5f899c397a8f370f',
  renewals: 0,
  answers: 0,
  subject: '2PAKmgtBgsIU9A2T',
  context: '47DEQpj8HBSa-_TI',
  size: '120x40',
}
const computer = 'bots'
const time = new Date().toISOString()

function addNeed(insert, { body, ...row }) {
  insert('needs', { ...row, computer, since: time, eventId: 1, body: JSON.stringify(body) })
}

function addDialog({ insert }, { paneId, run }) {
  const since = Date.parse(time)
  const memory = { run, state: 'blocked', since, appearance: { ...APPEARANCE, since } }
  insert('panes_memories', { pane_id: paneId, computer, memory: JSON.stringify(memory) })
  addNeed(insert, {
    id: 'need_dialog',
    plugin: 'tools-panes',
    key: `pane:question:${APPEARANCE.id}`,
    tool: 'list_panes',
    body: { kind: 'question', summary: 'claude asks', paneId, questionId: QUESTION_ID },
  })
}

function addFailure({ gateway, insert }) {
  const [id, text] = [sessionId(1), 'API Error: 429']
  claude.write(join(gateway.home, '.claude'), id, [
    claude.line('user', 0, 'Fix the cart', { timestamp: time }),
    claude.line('assistant', 0, [{ type: 'text', text }], {
      timestamp: time,
      isApiErrorMessage: true,
    }),
  ])
  const status = { turn: 'closed', error: { text, time }, lastActiveAt: time, messages: [] }
  insert('agents_statuses', { computer, source: 'claude-code', id, status: JSON.stringify(status) })
  const digest = createHash('sha256').update(`${time} ${text}`).digest('base64url').slice(0, 16)
  addNeed(insert, {
    id: 'need_failure',
    plugin: 'tools-agents',
    key: `agent/claude-code/${id}/error/${digest}`,
    tool: 'agent_transcript',
    body: { kind: 'failed', summary: `Fix the cart stopped: ${text}`, agentId: id },
  })
}

t.test(
  'they stay the same needs, with no second notice, and the question’s id works',
  async (t) => {
    // Another gateway tells how the pane and the run of its program are known, which has not changed.
    const scout = await startPanes(t)
    const agent = await scout.openAgent(t, { dialog: true })
    await agent.untilState('blocked')
    const query = "SELECT record ->> '$.pane.run' FROM agents_records"
    const run = scout.gateway.withStore(({ db }) => db.prepare(query).pluck().get())

    const data = await restored(t, '0.2.0')
    const { gateway } = data
    addDialog(data, { paneId: agent.paneId, run })
    addFailure(data)
    setPlugins(gateway, { 'tools-panes': { socket: scout.tmux.socket } })
    await gateway.start()
    // The release also left a job, which is lost by now.
    const openIds = ({ needs }) => needs.flatMap(({ id, job }) => (job ? [] : id))
    const asleep = await gateway.call('overview')
    t.same(openIds(asleep).sort(), ['need_dialog', 'need_failure'], 'while the computer sleeps')

    await gateway.keeper('ensure')
    const isRead = ({ agents }) =>
      agents.some(({ paneId }) => paneId) && agents.some(({ name }) => name === 'Fix the cart')
    await until(async () => isRead(await gateway.call('overview')))
    const awake = await gateway.call('overview', { after: asleep.after })
    t.same(openIds(awake).sort(), ['need_dialog', 'need_failure'])
    t.same(
      awake.events.filter(({ need }) => need && !need.job),
      [],
    )
    const answer = { questionId: QUESTION_ID, choice: 'Yes' }
    t.has(await gateway.call('answer_pane', answer), { outcome: 'answered' })
  },
)

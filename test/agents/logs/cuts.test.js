import { createHash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import fc from 'fast-check'
import t from 'tap'
import { cutDown, withMark } from '#agents/logs/cuts.js'
import { appendLog, indexMessages, said, used, writeBot } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { at, claude, grok, sessionId } from '#fixtures/session-logs.js'

const LONG = 'many words '.repeat(1000).concat('end.')
const LOOKS_CUT = 'The page said: Read on… [12 more characters]'
const home = scratchFolder(t)
const [writer, remote, asker, silent, literal] = [
  'Writer',
  'Remote',
  'Asker',
  'Silent',
  'Literal',
].map((name, number) => writeBot(home, number, name, name === 'Remote' && { harness: 'temporal' }))
const now = Date.now()

appendLog(writer.transcript, [...said(LONG, now), ...said(LOOKS_CUT, now)])
indexMessages(home, remote.id, [
  ['assistant', now - 1, LONG],
  ['assistant', now, LOOKS_CUT],
])
appendLog(silent.transcript, used('send_message', { text: { content: 'Pay?' } }, { failure: {} }))
appendLog(literal.transcript, said('[not delivered] is what it says. Send it again?', now))
appendLog(asker.transcript, said(`${'Some background. '.repeat(40)}Pay?`, now))

const reply = (seconds, text) => claude.line('assistant', seconds, [{ type: 'text', text }])
claude.write(join(home, '.claude'), sessionId(1), [reply(1, LONG), reply(2, LOOKS_CUT)])
grok.write(join(home, '.grok'), sessionId(2), [
  grok.chunk(1, 'agent_message', LONG.slice(0, 9000)),
  grok.chunk(1, 'agent_message', LONG.slice(9000)),
  grok.chunk(2, 'user_message', LOOKS_CUT),
])
const lately = Math.floor((now - Date.parse(at(0))) / 1000) - 60
const ERROR = 'API Error: Request rejected (429)'
claude.write(join(home, '.claude'), sessionId(3), [
  { ...reply(lately, ERROR), isApiErrorMessage: true },
])

appendLog(
  join(home, 'workers/ann.jsonl'),
  [LONG, LOOKS_CUT].map((text) => ({ time: at(1), role: 'assistant', text })),
)

const example = fileURLToPath(new URL('../../fixtures/workers-plugin.js', import.meta.url))
const plugins = { 'tools-agents': { mailDir: '~/mail' }, [example]: null }
const gateway = await startGateway(t, { home, plugins })
const { call } = gateway
const needsOf = async (id) => (await call('overview')).needs.filter(({ agentId }) => agentId === id)
const needOf = (id) => until(async () => (await needsOf(id))[0], 'a need')

t.test('text that is cut twice still says truly how much is missing', async (t) => {
  const property = fc.property(
    fc.string({ unit: 'grapheme' }),
    fc.nat(20),
    fc.nat(20),
    (text, first, second) =>
      withMark(cutDown(cutDown({ text }, first), second)) ===
      withMark(cutDown({ text }, Math.min(first, second))),
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 2, numRuns: 400 }))
})

t.test('an entry has cut if it was cut, and not if it only reads so', async (t) => {
  const reader = await gateway.connect({ token: gateway.mint({ scope: 'read' }).token })
  const cut = `${LONG.slice(0, 8000)}… [${LONG.length - 8000} more characters]`
  for (const caller of [gateway, reader]) {
    for (const agent of [writer.id, remote.id, sessionId(1), sessionId(2)]) {
      const { entries, note } = await caller.call('agent_transcript', { agent })
      t.strictSame(
        entries.map(({ text, cut }) => [text, cut]),
        [
          [cut, true],
          [LOOKS_CUT, undefined],
        ],
        agent,
      )
      t.match(note, /Long text was cut/)
      const last = await caller.call('agent_transcript', { agent, limit: 1 })
      t.notMatch(last.note ?? '', /Long text was cut/)
    }
    const { entries } = await caller.call('agent_transcript', { agent: 'worker-ann' })
    t.same(
      entries.map(({ cut }) => cut),
      [true, undefined],
      'a source that knows nothing of the field',
    )
  }
})

t.test('a reply that failed is undelivered and asks nothing, whatever its words', async (t) => {
  const entryOf = async ({ id }) => (await call('agent_transcript', { agent: id })).entries[0]
  t.has(await entryOf(silent), { text: '[not delivered] Pay?', undelivered: true })
  t.equal((await entryOf(literal)).undelivered, undefined)
  t.match(await needOf(literal.id), { kind: 'question' })
  t.same(await needsOf(silent.id), [])
})

t.test('a need has cut if its question is only part of the text', async (t) => {
  t.equal((await needOf(literal.id)).cut, undefined)
  t.match(await needOf(asker.id), { question: /^….*Pay\?$/, cut: true })

  await call('agent_mail_setup')
  for (const [taskId, text, cut] of [
    ['long', LONG, true],
    ['short', LOOKS_CUT, undefined],
  ]) {
    await call('send_task', { agent: writer.id, task: 'Go.', taskId })
    const path = join(home, 'mail', writer.id, 'outbox', `${taskId}.md`)
    writeFileSync(path, `status: question\n${text}`)
    const need = await until(async () =>
      (await needsOf(writer.id)).find((each) => each.taskId === taskId),
    )
    t.equal(need.cut, cut)
  }
})

t.test('needs keep the keys that 0.2.0 stored them under', async (t) => {
  const digest = (text) => createHash('sha256').update(text).digest('base64url').slice(0, 16)
  const keyOf = ({ id }) =>
    gateway.withStore(({ db }) => db.prepare('SELECT key FROM needs WHERE id = ?').pluck().get(id))
  t.equal(
    keyOf(await needOf(sessionId(3))),
    `agent/claude-code/${sessionId(3)}/error/${digest(`${at(lately)} ${ERROR}`)}`,
  )
  const question = `…${'Some background. '.repeat(29)}Pay?`
  t.equal(keyOf(await needOf(asker.id)), `agent/grok-bot/${asker.id}/question/${digest(question)}`)
})

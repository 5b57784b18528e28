import { once } from 'node:events'
import {
  appendFileSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { basename, join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run, scratchFolder, spawnClean, stop, until } from '#fixtures/processes.js'
import { at, claude, codex, gemini, grok, sessionId } from '#fixtures/session-logs.js'
import { startWebhook } from '#fixtures/webhook.js'

t.setTimeout(300_000)

const home = scratchFolder(t)
const codexHome = join(home, '.codex')
/** Needs are raised only for what is recent. This is ten minutes ago, in the fixtures' seconds. */
const LATELY = Math.floor((Date.now() - Date.parse(at(0))) / 1000) - 600

const said = (seconds, type, text) => codex.item(seconds, { type, content: [{ text }] })
const turn = (number) => [
  said(number, 'UserMessage', `Ask ${number}`),
  said(number, 'AgentMessage', `Answer ${number}`),
  codex.event(number, { type: 'task_complete' }),
]
const textsOf = (...numbers) => numbers.flatMap((each) => [`Ask ${each}`, `Answer ${each}`])
const failure = (seconds, more) => [
  said(seconds, 'UserMessage', 'Build it'),
  codex.event(seconds, { type: 'task_complete', error: { message: 'Out of credit' }, ...more }),
]

/** The `history_base` of a log that goes on from this one, without its last `dropped` lines. */
function after(log, dropped = 0) {
  const kept = readFileSync(log, 'utf8')
    .split(/(?<=\n)/)
    .slice(0, -dropped || undefined)
  const thread_id = basename(log, '.jsonl').slice(-36)
  return { history_base: { thread_id, end_byte_offset: Buffer.byteLength(kept.join('')) } }
}

/** Writes a thread's log, or with `rollout` a later one. It starts when its first line does. */
function write(thread, rollout, lines, meta) {
  const name = [thread, rollout].filter(Boolean).map(sessionId).join('_')
  const log = codex.write(codexHome, name, lines, { id: sessionId(thread), ...meta })
  writeFileSync(log, readFileSync(log, 'utf8').replace(at(0), lines[0]?.timestamp ?? at(LATELY)))
  return log
}

const first = write(1, undefined, [1, 2, 3].flatMap(turn))
const second = write(1, 2, [4, 5].flatMap(turn), after(first, 3))
const third = write(1, 3, turn(6), after(second, 3))
write(4, undefined, turn(7), after(third))
write(5, 6, turn(1))
for (const [id, thread_name] of [
  [sessionId(1), 'The till'],
  [sessionId(6), 'Second attempt'],
])
  appendFileSync(join(codexHome, 'session_index.jsonl'), `${JSON.stringify({ id, thread_name })}\n`)

const hook = await startWebhook(t)
const plugins = { 'tools-agents': null, notices: { to: [{ url: hook.url, format: 'json' }] } }
const gateway = await startGateway(t, { home, plugins })
const transcript = (thread, more) =>
  gateway.call('agent_transcript', { agent: sessionId(thread), ...more })
const texts = async (thread, more) =>
  (await transcript(thread, more)).entries.map(({ text }) => text)

async function everyPage(tool, input) {
  const all = []
  let cursor
  do {
    const { entries, events, nextCursor } = await gateway.call(tool, { ...input, cursor })
    all.unshift((entries ?? events).map(({ text, summary }) => text ?? summary))
    cursor = nextCursor
  } while (cursor)
  return all
}

t.test('a Codex thread whose prompts were edited is one agent, with its title', async (t) => {
  const { agents } = await gateway.call('list_agents')
  t.same(
    agents.map(({ id, name, lastAction }) => [id, name, lastAction]),
    [
      [sessionId(4), 'Ask 1', 'Answer 7'],
      [sessionId(1), 'The till', 'Answer 6'],
      [sessionId(5), 'Second attempt', 'Answer 1'],
    ],
  )
  t.same(await texts(1), textsOf(1, 2, 4, 6), 'turns that were edited away are not shown')
  t.same(await texts(4), textsOf(1, 2, 4, 6, 7), 'a fork has its parent’s turns')
})

t.test('paging, query and since go across its logs', async (t) => {
  for (const tool of ['agent_transcript', 'agent_activity']) {
    for (const limit of [1, 2, 3, 10]) {
      const pages = await everyPage(tool, { agent: sessionId(4), limit })
      t.same(pages.flat(), textsOf(1, 2, 4, 6, 7))
      t.equal(pages.length, Math.ceil(10 / limit))
    }
  }
  const found = await everyPage('agent_transcript', {
    agent: 'The till',
    query: 'answer',
    limit: 1,
  })
  t.same(found, [['Answer 1'], ['Answer 2'], ['Answer 4'], ['Answer 6']])
  t.same(await texts(1, { query: 'Ask 3' }), [])
  t.same(await texts(4, { since: at(2) }), textsOf(2, 4, 6, 7))
  t.same(await texts(4, { since: at(5) }), textsOf(6, 7))
})

t.test('a cursor outlasts an edit, and never shows what was edited away', async (t) => {
  const log = write(10, undefined, [1, 2, 3].flatMap(turn))
  const { nextCursor: cursor } = await transcript(10, { limit: 1 })
  const next = write(10, 11, [], after(log, 6))
  await until(async () => (await transcript(10)).path === next, 'the new log')
  t.same(await texts(10, { cursor }), textsOf(1))
  t.same(await texts(10), textsOf(1))
  t.match(await gateway.fail('agent_transcript', { agent: sessionId(1), cursor }), /^INVALID_ARG/)
})

t.test('a base that has been compressed or archived is still read', async (t) => {
  const oldest = write(20, undefined, [1, 2].flatMap(turn))
  const middle = write(21, undefined, [3, 4].flatMap(turn), after(oldest, 3))
  write(22, undefined, turn(5), after(middle, 3))
  await run(['zstd', '-q', '--rm', middle])
  mkdirSync(join(codexHome, 'archived_sessions'))
  renameSync(oldest, join(codexHome, 'archived_sessions', basename(oldest)))
  const pages = await everyPage('agent_transcript', { agent: sessionId(22), limit: 1 })
  t.same(pages.flat(), textsOf(1, 3, 5))
})

t.test('a base that cannot be read costs only its turns, and the page says why', async (t) => {
  const login = join(codexHome, 'auth.json')
  const faults = [
    [/is gone/, () => {}],
    [/has been rewritten/, (log) => writeFileSync(log, '{}\n')],
    [/could not be unpacked/, (log) => writeFileSync(`${log}.zst`, 'damaged')],
    [/secret|deny/, (log) => symlinkSync(login, log)],
    [/is gone/, (log) => symlinkSync(`${login}.zst`, `${log}.zst`)],
    [/secret|deny/, (log) => linkSync(`${login}.zst`, `${log}.zst`)],
  ]
  for (const [index, [why, spoil]] of faults.entries()) {
    const thread = 30 + 2 * index
    const base = write(thread, undefined, turn(1))
    const meta = after(base)
    renameSync(base, login)
    await run(['zstd', '-q', login])
    spoil(base)
    write(thread + 1, undefined, turn(2), meta)
    const { entries, note } = await transcript(thread + 1)
    t.same(
      entries.map(({ text }) => text),
      textsOf(2),
    )
    t.match(note, why)
    const { agents } = await gateway.call('list_agents')
    t.equal(agents.find(({ id }) => id === sessionId(thread + 1)).name, 'Ask 2')
    t.notOk((await transcript(thread + 1, { since: at(3) })).note, 'it is not looked for in vain')
    rmSync(`${login}.zst`)
  }
})

t.test('bases that form a circle are read once, and a glob is no base', async (t) => {
  const back = { history_base: { thread_id: sessionId(51), end_byte_offset: 1 } }
  write(51, undefined, turn(2), after(write(50, undefined, turn(1), back)))
  t.same(await texts(51), textsOf(1, 2))
  t.match((await transcript(51)).note, /its own base/)
  write(52, undefined, turn(2), { history_base: { thread_id: '*', end_byte_offset: 1 } })
  t.same(await texts(52), textsOf(2))
})

t.test('a fork does not inherit its parent’s needs, and has its own', async (t) => {
  const home = (name) => join(codexHome, '..', name)
  const fiveTimes = (make) => [1, 2, 3, 4, 5].flatMap((each) => make(LATELY + each))
  const claudeTurn = [
    claude.line('user', LATELY, 'Build the catalogue'),
    ...fiveTimes((time) => [
      claude.line('assistant', time, [
        { type: 'tool_use', id: time, name: 'Bash', input: { command: 'make' } },
      ]),
      claude.line('user', time, [{ type: 'tool_result', tool_use_id: time, is_error: true }]),
    ]),
    claude.line('assistant', LATELY + 6, 'API Error: Request rejected (429)', {
      isApiErrorMessage: true,
    }),
  ]
  const branched = claudeTurn.map((line) => ({ ...line, forkedFrom: { sessionId: sessionId(60) } }))
  claude.write(home('.claude'), sessionId(60), claudeTurn)
  claude.write(home('.claude'), sessionId(61), branched)
  claude.write(home('.claude'), sessionId(62), [...branched, claudeTurn.at(-1)])
  // A command that keeps failing is a need only while its session is open.
  mkdirSync(home('.claude/sessions'))
  writeFileSync(home('claude'), "console.log('ready'); process.stdin.resume()")
  for (const id of [60, 61].map(sessionId)) {
    const child = spawnClean([process.execPath, home('claude')], { env: { HOME: home('.') } })
    t.teardown(() => stop(child))
    await once(child.stdout, 'data')
    writeFileSync(home(`.claude/sessions/${child.pid}.json`), JSON.stringify({ sessionId: id }))
  }

  const parent = write(63, undefined, [...turn(LATELY), ...failure(LATELY + 1)])
  write(64, undefined, [], after(parent))
  write(65, undefined, failure(LATELY + 2), after(parent))
  write(66, 67, [], after(write(66, undefined, [...turn(LATELY), ...failure(LATELY + 1)]), 2))
  // These ids start with their times, as the real ones do.
  const [copiedTurn, copier, retrier, ownTurn] = [1, 2, 3, 4].map(
    (each) => `01a2${sessionId(each).slice(4)}`,
  )
  const copied = failure(LATELY, { turn_id: copiedTurn })
  const forked = { forked_from_id: sessionId(63) }
  codex.write(codexHome, copier, copied, forked)
  codex.write(codexHome, retrier, [...copied, ...failure(LATELY, { turn_id: ownTurn })], forked)

  const stopped = grok.update(LATELY, 'turn_completed', { stop_reason: 'error' })
  stopped.params._meta = { eventId: `${sessionId(70)}-12` }
  for (const id of [70, 71]) grok.write(home('.grok'), sessionId(id), [stopped])

  const outOfQuota = [gemini.message(LATELY, 'error', '[API Error: no quota]')]
  gemini.write(home('.gemini'), sessionId(72), outOfQuota)
  const imported = gemini.write(home('.gemini'), sessionId(73), outOfQuota)
  writeFileSync(imported, readFileSync(imported, 'utf8').replace(at(0), at(LATELY + 9)))

  const expected = [
    ...[...[60, 62, 63, 65, 70, 72].map(sessionId), retrier].map((id) => `failed ${id}`),
    `stuck ${sessionId(60)}`,
  ]
  await gateway.restart()
  const needs = async () =>
    (await gateway.call('overview')).needs.map(({ kind, agentId }) => `${kind} ${agentId}`)
  await until(async () => (await needs()).length >= expected.length, 'the needs')
  t.same((await needs()).sort(), expected.sort())
  const { agents } = await gateway.call('list_agents')
  t.match(
    agents.find(({ id }) => id === sessionId(64)),
    { lastMessage: `Answer ${LATELY}` },
  )
})

t.test('a branch of a Claude Code session that failed makes no second notice', async (t) => {
  const root = join(home, '.claude')
  const [parent, branch, later] = [80, 81, 82].map(sessionId)
  const lines = [
    claude.line('user', LATELY, 'Build the catalogue', { uuid: 'u1' }),
    claude.line(
      'assistant',
      LATELY + 1,
      [{ type: 'text', text: 'API Error: Request rejected (429)' }],
      {
        uuid: 'a2',
        isApiErrorMessage: true,
      },
    ),
  ]
  const noticed = () =>
    hook.requests
      .map(({ body }) => JSON.parse(body))
      .filter(
        ({ type, need }) =>
          type === 'need.opened' && [parent, branch, later].includes(need.agentId),
      )
      .map(({ need }) => need.agentId)

  claude.write(root, parent, lines)
  await until(() => noticed().includes(parent), 'the parent’s notice')
  claude.write(
    root,
    branch,
    lines.map((line) => ({ ...line, forkedFrom: { sessionId: parent, messageUuid: line.uuid } })),
  )
  await until(async () => {
    const { agents } = await gateway.call('list_agents', { limit: 100 })
    return agents.some(({ id, state }) => id === branch && state !== 'unknown')
  }, 'the branch to be read')
  // Notices go in order, so one about the branch would come before this one.
  claude.write(root, later, lines)
  await until(() => noticed().includes(later), 'a later notice')
  t.same(noticed(), [parent, later])
  const { needs } = await gateway.call('overview')
  t.same(
    needs.map(({ agentId }) => agentId).filter((id) => [parent, branch].includes(id)),
    [parent],
  )
  t.same(await texts(81), ['Build the catalogue', 'API Error: Request rejected (429)'])
})

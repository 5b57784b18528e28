// What Gangway says to Codex's daemon, and what it makes of a bad one. This daemon is a stand-in.
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import t from 'tap'
import { WebSocketServer } from 'ws'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { sessionId } from '#fixtures/session-logs.js'
import { privateTmuxFolder } from '#fixtures/tmux.js'

const home = scratchFolder(t)
const [threadId, childId] = [sessionId(1), sessionId(2)]
const log = join(home, 'log')
for (const folder of ['app-server-control', 'thread-writer-locks'])
  mkdirSync(join(home, '.codex', folder), { recursive: true })
writeFileSync(log, '')

const daemon = { heard: [], connections: 0, open: [], garble: undefined }
const send = (message) => daemon.client.send(JSON.stringify(message))
const statusOf = (id) =>
  daemon.open.some(({ params }) => params.threadId === id)
    ? { type: 'active', activeFlags: ['waitingOnApproval'] }
    : { type: 'idle' }
const announce = (id) =>
  send({ method: 'thread/status/changed', params: { threadId: id, status: statusOf(id) } })
const RESULTS = {
  'thread/loaded/list': () => ({ data: [threadId, childId] }),
  'thread/read': ({ threadId: id }) => ({
    thread: {
      id,
      path: log,
      cwd: home,
      status: statusOf(id),
      parentThreadId: id === childId ? threadId : null,
    },
  }),
  'thread/resume': () => (setTimeout(() => daemon.open.forEach(send), 100), {}),
}
const server = createServer().listen(
  join(home, '.codex/app-server-control/app-server-control.sock'),
)
await once(server, 'listening')
t.teardown(() => server.close())
new WebSocketServer({ server }).on('connection', (client) => {
  Object.assign(daemon, { client, connections: daemon.connections + 1 })
  client.on('message', (data) => {
    const { id, method, params, ...reply } = JSON.parse(data)
    daemon.heard.push({ id, method, ...reply })
    if (daemon.garble) daemon.garble(client, id, method)
    else if (method && id !== undefined) send({ id, result: RESULTS[method]?.(params) ?? {} })
  })
})

const plugins = { 'tools-agents': null, 'tools-panes': null }
const gateway = await startGateway(t, {
  home,
  plugins,
  computer: { env: privateTmuxFolder(t).env },
})
const { call } = gateway
const needs = async () => (await call('overview')).needs
const replies = () => daemon.heard.filter(({ method }) => !method)
const check = async () =>
  (await call('status')).computers[0].checks.find(({ name }) => name === 'codex channel')

function ask(id, method, params) {
  daemon.open.push({ id, method, params: { threadId, itemId: `item-${id}`, ...params } })
  announce(params?.threadId ?? threadId)
  return until(async () => (await needs())[0], 'its need')
}

async function resolve() {
  const { id, params } = daemon.open.pop()
  send({ method: 'serverRequest/resolved', params: { threadId: params.threadId, requestId: id } })
  announce(params.threadId)
  await until(async () => (await needs()).length === 0, 'its need to close')
}

t.test('it is not contacted before a thread is open', async (t) => {
  await call('list_agents')
  t.equal(daemon.connections, 0)
  writeFileSync(join(home, `.codex/thread-writer-locks/${threadId}.lock`), '')
  const [agent, another] = await until(async () => {
    const { agents } = await call('list_agents')
    return agents.length > 0 && agents
  }, 'the thread')
  t.has(agent, { id: threadId, state: 'idle', may: ['message', 'answer', 'interrupt'] })
  t.notOk(another, 'a sub-agent is part of its parent')
  t.notOk(
    daemon.heard.some(({ method }) => method === 'thread/resume'),
    'an idle thread is not subscribed to',
  )
})

t.test(
  'a request that is not understood gets no reply, and the subscription ends with it',
  async (t) => {
    send({ id: 90, method: 'attestation/generate', params: { threadId } })
    const need = await ask(0, 'item/permissions/requestApproval', { reason: 'More folders?' })
    t.has(need, { question: 'More folders?', unanswerable: 'keyboard' })
    t.match(
      await gateway.fail('answer_pane', { questionId: need.questionId, choice: 'Yes' }),
      /^NO_CHANNEL/,
    )
    await resolve()
    await until(
      () => daemon.heard.at(-1).method === 'thread/unsubscribe',
      'the subscription to end',
    )
    t.same(replies(), [])
  },
)

t.test('a sub-agent’s request is its parent’s need, and a lost answer is sent once', async (t) => {
  const need = await ask(1, 'item/commandExecution/requestApproval', {
    threadId: childId,
    command: "bash -lc 'ls -l'",
  })
  t.has(need, { agentId: threadId, request: { text: 'ls -l' } })
  t.has(await call('answer_pane', { questionId: need.questionId, choice: 'Yes' }), {
    outcome: 'unconfirmed',
  })
  t.same(replies(), [{ id: 1, result: { decision: 'accept' } }])
  t.not((await needs())[0].questionId, need.questionId)
  await resolve()
})

t.test('each kind of nonsense shows in status, and the need stands until it is over', async (t) => {
  const need = await ask(2, 'item/commandExecution/requestApproval', { command: 'ls' })
  const GARBLES = {
    'is not JSON-RPC': (client) => client.send('¯\\_(ツ)_/¯'),
    'gave no list': (client, id) => id && client.send(JSON.stringify({ id, result: 7 })),
    'closed the connection': (client) => client.terminate(),
    'did not answer': () => {},
  }
  for (const [words, garble] of Object.entries(GARBLES)) {
    daemon.garble = garble
    daemon.client.terminate()
    await until(
      async () => (await check())?.detail.includes(words),
      `status to say that it ${words}`,
    )
    t.match(await needs(), [{ id: need.id, unanswerable: 'keyboard' }], words)
  }
  daemon.garble = undefined
  await until(async () => !(await check()) && !(await needs())[0].unanswerable, 'it to be mended')
  t.match(await needs(), [{ id: need.id, questionId: need.questionId }])
})

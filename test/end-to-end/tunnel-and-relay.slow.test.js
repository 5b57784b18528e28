import '#fixtures/only-loopback.js'
import { join } from 'node:path'
import t from 'tap'
import { writeTeam } from '#fixtures/bots.js'
import { imageIn, startDisplay } from '#fixtures/display.js'
import { startGateway } from '#fixtures/gateway.js'
import { startGrok } from '#fixtures/grok.js'
import { noisyPng, serveImagine } from '#fixtures/imagine.js'
import { startGatewayBehind, startRelay } from '#fixtures/relay.js'

t.setTimeout(300_000)

const display = await startDisplay(t, { width: 800, height: 600 })
const picture = await noisyPng(64)
const plugins = {
  'tools-shell': null,
  'tools-agents': { mailDir: '~/mail' },
  'tools-desktop': { display: display.name },
  'tools-imagine': null,
}

/** Calls every tool on a new computer, and returns each one's result by its name. */
async function tour(t, start) {
  const { home, xai } = await startGrok(t)
  writeTeam(home, 3)
  const gateway = await start({ home, plugins })
  const results = {}
  const call = async (tool, input) => {
    const raw = await gateway.raw(tool, input)
    if (raw.isError) throw new Error(`${tool}: ${raw.content[0].text}`)
    results[tool] = { ...raw.structuredContent, image: imageIn(raw)?.toString('base64') }
    return results[tool]
  }
  const finish = async (tool, input) => {
    const { job } = await call(tool, { ...input, waitMs: 50_000 })
    while (results[tool].state === 'running') {
      const raw = await gateway.raw('get_job', { job, waitMs: 50_000 })
      const { result = results[tool] } = raw.structuredContent
      results[tool] = { ...result, image: imageIn(raw)?.toString('base64') }
    }
  }

  await call('write_file', { path: '~/notes/a.txt', content: 'É 测试 😀\n' })
  await call('read_file', { path: '~/notes/a.txt' })
  await call('list_dir', { path: '~/notes' })
  await call('edit_file', { path: '~/notes/a.txt', edits: [{ oldText: '测试', newText: 'test' }] })
  await call('search_files', { path: '~/notes', pattern: 'test' })
  await call('copy_file', { from: '~/notes/a.txt', to: '~/notes/b.txt' })
  const shared = await call('share_file', { path: '~/notes/b.txt' })
  const requested = await call('request_file', { path: '~/notes/c.txt' })
  await fetch(requested.url, { method: 'PUT', body: await (await fetch(shared.url)).text() })
  t.has(await gateway.call('read_file', { path: '~/notes/c.txt' }), { content: 'É test 😀\n' })
  await call('run_command', { command: 'cat; echo err >&2; exit 3', stdin: 'in ≤' })

  await call('list_agents')
  await call('agent_activity', { agent: 'Ops' })
  await call('agent_transcript', { agent: 'Ops' })
  const [{ outbox }] = (await call('agent_mail_setup', { agent: 'Ops' })).agents
  await call('send_task', { agent: 'Ops', task: 'Check the disk.', taskId: 'disk' })
  const reply = { path: join(outbox, 'disk.md'), content: 'status: done\n\n41% full.\n' }
  await gateway.call('write_file', reply)
  await call('agent_replies', { taskId: 'disk', waitMs: 50_000 })

  await gateway.call('send_task', { agent: 'Ops', task: 'Wipe the disk.', taskId: 'wipe' })
  await call('cancel_task', { taskId: 'wipe' })
  await call('overview')

  await call('desktop_click', { x: 40, y: 30 })
  await call('desktop_type', { text: 'hello' })
  await call('desktop_key', { keys: 'ctrl+l' })
  await call('desktop_screenshot')

  await finish('ask_grok', { prompt: 'Hello' })
  serveImagine(xai, picture)
  await finish('grok_image', { prompt: 'A cat' })
  await finish('grok_video', { prompt: 'A cat walks' })
  await call('status')

  const { tools } = await gateway.connect()
  const listed = tools.map(({ name }) => name).filter((name) => !name.endsWith('_job'))
  t.same(Object.keys(results).sort(), listed.sort(), 'every tool was called')
  return comparable(results, home)
}

/** Leaves out only what differs between any two runs: the home folder, ids, links, times and timings. */
function comparable({ status, overview, ...results }, home) {
  const [{ online, checks }] = status.computers
  const health = { online, checks: checks.map(({ name, ok }) => ({ name, ok })) }
  const steady = (key, value) => (['job', 'durationMs', 'url'].includes(key) ? typeof value : value)
  const text = JSON.stringify({ ...results, status: health, overview: overview.computers }, steady)
    .replaceAll(home, '~')
    .replaceAll(encodeURIComponent(home), '~')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/(?!b07)\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, 'UUID')
  return JSON.parse(text)
}

t.test('the tools give the same results over the tunnel and the relay', async (t) => {
  const relay = await startRelay(t)
  const tunnelled = await tour(t, (options) => startGateway(t, { ...options, via: 'tunnel' }))
  const relayed = await tour(t, (options) => startGatewayBehind(t, relay.url, options))

  t.strictSame(relayed, tunnelled)
  t.match(relayed, {
    status: { online: true },
    run_command: { exitCode: 3, stdout: 'in ≤', stderr: 'err\n' },
    read_file: { content: 'É 测试 😀\n' },
    list_agents: { total: 3 },
    agent_replies: { tasks: [{ status: 'done', reply: /41% full/ }] },
    desktop_screenshot: { screenWidth: 800, image: String },
    ask_grok: { answer: /^You said: .*Hello$/ },
    grok_image: { state: 'done', image: String },
    grok_video: { state: 'done', path: /\.mp4$/ },
  })
})

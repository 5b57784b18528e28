import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { appendLog, writeBot } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { claude, sessionId } from '#fixtures/session-logs.js'

const home = scratchFolder(t)
const bot = writeBot(home, 1, 'Fresh')
const plugin = fileURLToPath(new URL('no-log-plugin.js', import.meta.url))
const gateway = await startGateway(t, { home, plugins: { 'tools-agents': null, [plugin]: null } })

async function isEmpty(t, agent) {
  const { entries, origin } = await gateway.call('agent_transcript', { agent })
  t.same([entries, origin], [[], 'none'], agent)
  t.same((await gateway.call('agent_activity', { agent })).events, [])
}

t.test('an agent that is listed but has no log yet has said nothing', async (t) => {
  for (const agent of [bot.id, 'plain', 'with-recent']) await isEmpty(t, agent)
  t.notMatch(JSON.stringify(await gateway.call('overview')), /could not be read/)

  appendLog(join(home, 'plain.jsonl'), [{ role: 'assistant', text: 'Ready.' }])
  t.match(await gateway.call('agent_transcript', { agent: 'plain' }), {
    entries: [{ text: 'Ready.' }],
  })
})

t.test('so has a session whose log has just gone', async (t) => {
  // It leaves the list as soon as the watcher notices, which may be before it is read.
  const read = await until(async () => {
    const log = claude.write(join(home, '.claude'), sessionId(1), [claude.line('user', 1, 'Hello')])
    await gateway.call('agent_transcript', { agent: sessionId(1) })
    rmSync(log)
    const reply = await gateway.raw('agent_transcript', { agent: sessionId(1) })
    return !/^NOT_FOUND: There is no agent/.test(reply.content[0].text) && reply
  })
  t.has(read.structuredContent, { origin: 'none', entries: { length: 0 } })
})

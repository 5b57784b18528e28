// Tests for the example plugins. Run them in their folder: node --test plugins.test.js
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname } from 'node:path'
import { test } from 'node:test'
import { startTestGateway, transportContract } from 'gangway-mcp/testing'

test('the tool plugin', async (t) => {
  const gateway = await startTestGateway({ plugins: { './tool-plugin.js': { warnAtPercent: 0 } } })
  t.after(() => gateway.close())

  assert.ok((await gateway.call('disk_usage')).freeBytes > 0)
  await assert.rejects(gateway.call('disk_usage', { path: '/no/such' }), { code: 'NOT_FOUND' })
  const { computers } = await gateway.call('status')
  assert.equal(computers[0].checks.find(({ name }) => name === 'disk').ok, false)
})

test('the job plugin', async (t) => {
  const gateway = await startTestGateway({ plugins: { './job-plugin.js': null } })
  t.after(() => gateway.close())

  mkdirSync(`${gateway.home}/notes`)
  assert.equal((await gateway.call('archive_folder', { folder: 'notes' })).state, 'done')
  await assert.rejects(gateway.call('archive_folder', { folder: 'nothing' }), { code: 'FAILED' })
  assert.deepEqual(await gateway.call('list_archives'), { paths: ['notes.tgz'] })
})

test('the agent plugin', async (t) => {
  const socket = `${mkdtempSync(`${tmpdir()}/scribe-`)}/tmux`
  const plugins = { 'tools-agents': null, 'tools-panes': { socket }, './agent-plugin.js': null }
  const gateway = await startTestGateway({ plugins })
  t.after(async () => {
    await gateway.close()
    spawnSync('tmux', ['-S', socket, 'kill-server'])
    rmSync(dirname(socket), { recursive: true })
  })

  const start = { program: 'scribe', folder: '~', title: 'Notes', prompt: 'Buy milk' }
  const { agentId, after } = await gateway.call('start_agent', start)
  const { questionId } = await gateway.call('wait_for_pane', { agent: agentId, after })
  const { agents, needs } = await gateway.call('overview')
  assert.deepEqual(
    agents.map(({ name, state }) => [name, state]),
    [['Notes', 'blocked']],
  )
  assert.match(needs[0].summary, /^Notes asks: .*Buy milk Keep this\?$/)

  await gateway.call('answer_pane', { questionId, choice: 'No' })
  const { entries } = await gateway.call('agent_transcript', { agent: 'Notes' })
  assert.deepEqual(
    entries.map(({ role }) => role),
    ['user', 'assistant'],
  )
  assert.equal(entries[1].text, 'Dropped.')
})

test('the transport plugin', async (t) => {
  const gateway = await startTestGateway({
    plugins: { './transport-plugin.js': null },
    computer: { transport: 'prefix', prefix: ['nice', '-n', '1'] },
  })
  t.after(() => gateway.close())

  for (const { name, run } of transportContract) await t.test(name, () => run(gateway.computer))
})

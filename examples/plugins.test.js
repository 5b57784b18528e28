// Tests for the example plugins. Run them in their folder: node --test plugins.test.js
import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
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

test('the source plugin', async (t) => {
  const plugins = { 'tools-agents': { mailDir: '~/mail' }, './source-plugin.js': null }
  const gateway = await startTestGateway({ plugins })
  t.after(() => gateway.close())

  let overview = await gateway.call('overview')
  const line = { time: new Date().toISOString(), role: 'assistant', text: 'May I deploy?' }
  mkdirSync(`${gateway.home}/workers`)
  writeFileSync(`${gateway.home}/workers/ada.jsonl`, `${JSON.stringify(line)}\n`)
  while (overview.needs.length === 0) {
    overview = await gateway.call('overview', { after: overview.after, waitMs: 20_000 })
    assert.notEqual(overview.events.length, 0)
  }
  assert.equal(overview.needs[0].summary, 'ada asks: May I deploy?')
  assert.equal(overview.agents[0].source, 'worker')
  assert.deepEqual((await gateway.call('agent_transcript', { agent: 'ada' })).entries, [line])
})

test('the transport plugin', async (t) => {
  const gateway = await startTestGateway({
    plugins: { './transport-plugin.js': null },
    computer: { transport: 'prefix', prefix: ['nice', '-n', '1'] },
  })
  t.after(() => gateway.close())

  for (const { name, run } of transportContract) await t.test(name, () => run(gateway.computer))
})

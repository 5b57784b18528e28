// What the board tells its owner after a restore and a revocation, and in which zone it reads a time.
import { rmSync } from 'node:fs'
import t from 'tap'
import { AuditLog } from '#core/audit/log.js'
import {
  confirm,
  DESKTOP,
  follow,
  newPage,
  press,
  shown,
  signIn,
  startBrowser,
} from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'
import { until } from '#fixtures/processes.js'

const plugins = { 'tools-shell': null, 'tools-agents': null, board: null }
const [gateway, browser] = await Promise.all([startGateway(t, { plugins }), startBrowser(t)])
const page = await newPage(browser, { viewport: DESKTOP, timezoneId: 'Asia/Tokyo' })
await signIn(page, (await gateway.cliJson('board')).url)

t.test('revoking names the jobs that go on', async (t) => {
  const client = await gateway.connect(gateway.mint({ name: 'busy' }))
  const { job } = await client.call('run_command', { command: 'sleep 120', background: true })
  await follow(page, 'Settings')
  await confirm(page, 'Revoke busy', 'Revoke')
  await shown(page, 'busy was revoked. Still running: “sleep 120” on bots.')
  t.has(await gateway.call('cancel_job', { job }), { state: 'cancelled' })
})

t.test('a date in Audit is that whole day, in the browser’s zone', async (t) => {
  gateway.withStore((store) => {
    for (const hour of [1, 14, 16]) {
      const durationMs = Date.now() - Date.UTC(2026, 0, 2, hour, 30, 30)
      new AuditLog(store).record({ tool: 'old', outcome: 'ok', durationMs })
    }
  })
  await follow(page, 'Audit')
  for (const label of ['Since', 'Until']) await page.getByLabel(label).fill('2026-01-02')
  await press(page, 'Show')
  const rows = page.locator('li summary', { hasText: 'Jan 2, 2026' })
  await until(async () => (await rows.count()) > 0, 'the filter')
  t.match(await page.locator('li summary').allTextContents(), { length: 2, 0: /11:30/, 1: /10:30/ })
})

t.test('a restored gateway says why it is paused', async (t) => {
  await gateway.cliJson('backup', 'backup.tar.gz')
  await gateway.stop()
  rmSync(gateway.dataDir, { recursive: true })
  await gateway.cliJson('restore', 'backup.tar.gz')
  await gateway.start()
  await page.reload()
  await shown(page, 'It was restored from a backup')
  await press(page, 'Resume')
  await shown(page, 'Resumed.')
  t.notOk((await gateway.call('status')).paused)
})

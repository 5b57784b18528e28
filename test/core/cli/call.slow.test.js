import t from 'tap'
import { GANGWAY } from '#fixtures/gateway.js'
import { startPanes } from '#fixtures/panes.js'
import { run } from '#fixtures/processes.js'

t.setTimeout(600_000)

// Node's `fetch` gives up on an answer after five minutes.
t.test('`gangway call` waits for as long as its tool does', { timeout: 600_000 }, async (t) => {
  const { gateway, open } = await startPanes(t)
  const { paneId } = await open()
  const input = JSON.stringify({ paneId, pattern: 'never shown', timeoutMs: 400_000 })
  const { status, stdout } = await run([...GANGWAY, 'call', 'wait_for_pane', input], {
    env: gateway.env,
    timeout: 500_000,
  })
  t.equal(status, 0)
  t.has(JSON.parse(stdout), { reason: 'timeout' })
})

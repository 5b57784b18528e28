import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { follow, newPage, openSession, shown, signIn, startBrowser } from '#fixtures/board.js'
import { appendLog, said, writeTeam } from '#fixtures/bots.js'
import { startPanes } from '#fixtures/panes.js'
import { ms, times } from './measure.js'

const CHANGES = 10
const WATCH_MS = 10_000
/** A computer on which nothing has changed for this long is polled least often. */
const QUIET_MS = 11_000

export default async function board(bench) {
  const plugins = { 'tools-agents': null, board: null }
  const { gateway, openAgent } = await startPanes(bench, { via: 'tunnel', plugins })
  const [bot] = writeTeam(gateway.home)
  const agent = await openAgent(bench)

  const page = await newPage(await startBrowser(bench), { serviceWorkers: 'block' })
  await signIn(page, (await gateway.cliJson('board')).url)
  await shown(page, 'Ops finished its work.')
  await firstScreen(bench, page)
  await slowestChange(bench, page, bot, 'the home page')
  await slowestQuestion(bench, page, agent)
  await follow(page, /^Ops/)
  await slowestChange(bench, page, bot, 'an agent’s page')
  await page.context().close()
  await manyBoards(bench, gateway, bot)
}

async function firstScreen(bench, page) {
  await page.route('**', (route) => route.continue()) // Routing turns the cache off.
  const finished = []
  page.on('requestfinished', (request) => finished.push(request))
  await page.reload()
  await shown(page, 'Ops finished its work.')
  const sizes = await Promise.all(finished.map((request) => request.sizes()))
  await page.unrouteAll()
  const bytes = sizes.reduce((sum, { responseBodySize }) => sum + responseBodySize, 0)
  bench.report({
    what: 'The board’s first screen with 11 Bots: all that is downloaded',
    measured: `${(bytes / 1000).toFixed(1)} kB`,
    target: '60 kB',
    met: bytes < 60_000,
  })
}

async function slowestChange(bench, page, bot, where) {
  await sleep(QUIET_MS)
  let slowest = 0
  for (let change = 0; change < CHANGES; change++) {
    // Changes land at different points between two reads.
    await sleep(change * 70)
    const text = `Change ${change} on ${where}.`
    const started = performance.now()
    appendLog(bot.transcript, said(text, Date.now()))
    await page.waitForFunction((text) => globalThis.document.body.textContent.includes(text), text)
    slowest = Math.max(slowest, performance.now() - started)
  }
  bench.report({
    what: `From a Bot’s message to ${where} of the board, through the tunnel, slowest of ${CHANGES}`,
    measured: ms(slowest),
    target: '1000 ms',
    met: slowest < 1000,
  })
}

async function slowestQuestion(bench, page, agent) {
  const untilAsked = (asked) =>
    page.waitForFunction(
      (asked) => globalThis.document.body.textContent.includes('Do you want to proceed?') === asked,
      asked,
    )
  let slowest = 0
  for (let change = 0; change < CHANGES; change++) {
    await sleep(change * 70)
    const started = performance.now()
    agent.set({ dialog: true })
    await untilAsked(true)
    slowest = Math.max(slowest, performance.now() - started)
    agent.set({ dialog: false })
    await untilAsked(false)
  }
  bench.report({
    what: `From a dialog in a stand-in agent’s pane to its buttons on the board, slowest of ${CHANGES}`,
    measured: ms(slowest),
    target: '1000 ms',
    met: slowest < 1000,
  })
}

async function manyBoards(bench, gateway, bot) {
  const session = await openSession(gateway)
  const [{ paneId }] = (await gateway.call('list_panes')).panes
  const watches = [
    { tool: 'overview', input: {} },
    { tool: 'agent_transcript', input: { agent: bot.id } },
    { tool: 'read_pane', input: { paneId } },
  ]
  // All that the gateway asks of the computer passes through the tunnel's ssh client.
  const { pid } = gateway.keeperProcesses().find(({ command }) => /^\S*ssh /.test(command))
  const carried = () => Number(/wchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, 'utf8'))[1])
  const traffic = async (boards) => {
    const before = carried()
    const signal = AbortSignal.timeout(WATCH_MS)
    await Promise.all(Array.from({ length: boards }, () => session.watch(watches, signal)))
    return carried() - before
  }
  const entries = gateway.audit().length
  const [one, twenty] = [await traffic(1), await traffic(20)]
  const added = gateway.audit().length - entries
  bench.report({
    what: 'Traffic to a computer with twenty boards open, against one',
    measured: times(twenty / one),
    target: '1.1×',
    met: twenty / one <= 1.1,
  })
  bench.report({
    what: 'Audit entries from those 20 s of watching three things',
    measured: String(added),
    target: '3',
    met: added <= watches.length,
  })
}

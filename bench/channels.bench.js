// The real agents, through the tunnel. Claude Code is timed only where it has been fetched.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { cacheFolder } from '#fixtures/agent-packages.js'
import { startAnywhere } from '#fixtures/anywhere.js'
import { openSession } from '#fixtures/board.js'
import { isolatedBenchmark } from '#fixtures/namespace.js'
import { hold } from '#fixtures/real-agents.js'
import { cpuMs, median, ms } from './measure.js'

const RUNS = 20
const TARGET_MS = 300
const QUIET_MS = 20_000
const SIGN = { claude: 'esc to cancel', codex: 'Yes, proceed', opencode: 'Allow once' }

export default isolatedBenchmark(import.meta.url, async (bench) => {
  for (const program of Object.keys(SIGN).filter((each) => existsSync(cacheFolder(each)))) {
    const endings = []
    await measure({ teardown: (end) => endings.unshift(end) }, program, bench).finally(async () => {
      for (const end of endings) await end()
    })
  }
})

async function measure(t, program, bench) {
  const { gateway, model, open, home } = await startAnywhere(t, program, {
    plugins: { board: null },
  })
  if (program === 'claude') await gateway.cliJson('agents', 'setup')
  const board = await openSession(gateway)
  const ways = {
    MCP: (input) => gateway.call('answer_pane', input),
    'the board': (input) => board.call('answer_pane', input),
    'the command line': (input) => gateway.cliJson('call', 'answer_pane', JSON.stringify(input)),
  }
  const openedAt = program === 'claude' ? () => statusTime(home) : (sentAt) => sentAt
  const report = (what, times, target) => {
    const slowest = Math.max(...times)
    const measured = `${ms(slowest)} (median ${ms(median(times))})`
    const verdict = target && { target: ms(target), met: slowest <= target }
    bench.report({ what: `${program}: ${what}, slowest of ${times.length}`, measured, ...verdict })
  }

  for (const place of ['terminal', 'tmux']) {
    const agent = await open(t, place)
    const time = (answer, runs) =>
      timeDialogs({ gateway, model, agent, answer, runs, sign: SIGN[program], openedAt })
    const { toNeed, toClose } = await time(ways.MCP, RUNS)
    report(`from a dialog to its need, in ${place}`, toNeed, TARGET_MS)
    report(`from an answer to the dialog closing, in ${place}`, toClose, TARGET_MS)
    if (place === 'tmux') continue
    for (const way of ['the board', 'the command line'])
      report(`the same from ${way}`, (await time(ways[way], 5)).toClose)
    const pids = gateway.keeperProcesses().map(({ pid }) => pid)
    const before = cpuMs(pids)
    await sleep(QUIET_MS)
    const measured = `${((100 * (cpuMs(pids) - before)) / QUIET_MS).toFixed(1)}% of a core`
    bench.report({ what: `${program}: all watchers on the computer, with it idle`, measured })
    await agent.close()
  }
}

/** Claude Code takes a fifth of a second over a long script before it asks, and notes when it does. */
function statusTime(home) {
  const folder = join(home, '.claude/sessions')
  const files = readdirSync(folder).filter((name) => name.endsWith('.json'))
  return Math.max(
    ...files.map((name) => JSON.parse(readFileSync(join(folder, name))).statusUpdatedAt),
  )
}

/**
 * For the others, the clock starts when the mock sends the call, which is before any dialog. It stops when
 * a waiting `overview` has the need. Scripts of 1 and of 70 lines take turns, and one more warms up.
 */
async function timeDialogs({ gateway, model, agent, answer, runs, sign, openedAt }) {
  const holds = Array.from({ length: runs + 1 }, hold)
  const [toNeed, toClose] = [[], []]
  await agent.enter(
    model.script(`Time ${model.turns.length} of them`, ...holds.map(({ wait }) => wait)),
  )
  for (const [run, step] of holds.entries()) {
    await step.reached
    await sleep(400 + (run % 7) * 30)
    let { after } = await gateway.call('overview')
    const lines = Array.from({ length: run % 2 ? 70 : 1 }, (_, n) => `touch file-${run}-${n}`)
    const sentAt = Date.now()
    step.release({ run: lines.join('\n') })
    let need
    while (!need) {
      const overview = await gateway.call('overview', { after, waitMs: 20_000 })
      need = overview.needs.find(({ request }) => request?.text === lines.join('\n'))
      after = overview.after
    }
    toNeed.push(Date.now() - openedAt(sentAt))

    await agent.shows(sign)
    await sleep(400)
    const answeredAt = performance.now()
    const answering = answer({ questionId: need.questionId, choice: need.options[0].label })
    while ((await agent.screen()).includes(sign));
    toClose.push(performance.now() - answeredAt)
    await answering
  }
  await agent.untilState('idle')
  return { toNeed: toNeed.slice(1), toClose: toClose.slice(1) }
}

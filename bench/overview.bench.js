import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { appendLog, said, writeBot, writeTeam } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { descendants, scratchFolder, until } from '#fixtures/processes.js'
import { claude, codex, sessionId } from '#fixtures/session-logs.js'
import { startTwoComputers } from '#fixtures/two-computers.js'
import { startWebhook } from '#fixtures/webhook.js'
import { cpuMs, mb, medians, memoryOf, ms, times } from './measure.js'

const PANES = 50
const IDLE_SECONDS = 30
const SENTENCE =
  'I went through the open tickets, closed the ones that were fixed and wrote up the rest. '
const RULE = '─'.repeat(100)
const COMPOSER = `${RULE}\n❯ \n${RULE}\n  ? for shortcuts`
const DIALOG = `${RULE}\n Bash command\n\n   rm -r build\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n Esc to cancel`
/** A stand-in for Claude Code that goes between its composer and a dialog at each Enter. */
const AGENT = `printf '\\033]2;✳ Claude Code\\007'
while :; do
  printf '\\033[H\\033[2J%s\\033[2;3H' '${COMPOSER}'; read line || exit
  printf '\\033[H\\033[2J%s' '${DIALOG}'; read line || exit
done\n`

export default async function (bench) {
  await measureSize(bench)
  await measureGrowth(bench)

  const homes = { bots: scratchFolder(bench), laptop: scratchFolder(bench) }
  writeTeam(homes.bots, 11)
  writeSessions(homes.laptop, 200)
  const hook = await startWebhook(bench)
  const { gateway, tmux } = await startTwoComputers(bench, homes, {
    notices: { to: [{ url: hook.url, format: 'json' }] },
  })
  const script = join(tmux.laptop.folder, 'claude')
  writeFileSync(script, AGENT)
  const targets = []
  for (let n = 0; n < PANES; n++) {
    const server = n % 2 ? tmux.bots : tmux.laptop
    targets.push(await server.openTab(`agent-${n}`, { command: ['sh', script] }))
  }
  const overview = (input) => gateway.call('overview', input)
  await until(async () => {
    const { agents } = await overview({ limit: 100 })
    return agents.filter(({ paneId, state }) => paneId && state === 'idle').length === PANES
  }, 'the panes to be seen')

  const [time] = await medians([overview], { runs: 100 })
  report(bench, '`overview`: 11 Bots, 200 sessions and 50 panes on two computers', time, 50)

  const helpers = []
  for (const computer of ['bots', 'laptop'])
    helpers.push(
      Number((await gateway.call('run_command', { computer, command: 'echo $PPID' })).stdout),
    )
  const servers = await Promise.all(
    Object.values(tmux).map((each) => each.run('display', '-p', '#{pid}')),
  )
  await measureIdle(bench, [gateway.process.pid, ...helpers, ...servers.map(Number)], helpers)

  let slowest = 0
  for (let run = 0; run < 20; run++) {
    const toggle = () => tmux.laptop.run('send-keys', '-t', targets[2 * run], 'Enter')
    const noticed = new Promise((resolve) => (hook.answer = () => (resolve(), [200])))
    // The dialog appears at a different point between two polls each time.
    await sleep(run * 37)
    const appeared = performance.now()
    await toggle()
    await noticed
    slowest = Math.max(slowest, performance.now() - appeared)
    await toggle()
    await until(async () => (await overview()).needs.length === 0)
  }
  report(bench, 'from a dialog appearing to its notice, slowest of 20', slowest, 2000)

  process.kill(helpers[0], 'SIGSTOP')
  const [frozen] = await medians([overview], { runs: 10 }).finally(() =>
    process.kill(helpers[0], 'SIGCONT'),
  )
  report(bench, 'what a frozen computer adds to `overview`', Math.max(0, frozen - time), 1000)
}

function report(bench, what, time, target) {
  bench.report({ what, measured: ms(time), target: `${target} ms`, met: time <= target })
}

/** Half are Claude Code's and half Codex's, and the nth ended n times five minutes ago. */
function writeSessions(home, count) {
  for (let n = 0; n < count; n++) {
    const timestamp = new Date(Date.now() - (n + 1) * 300_000).toISOString()
    const [prompt, answer] = [`Look into ticket ${n}`, SENTENCE.repeat(4)]
    if (n % 2) {
      const lines = [claude.line('user', 0, prompt), claude.line('assistant', 1, answer)]
      claude.write(
        join(home, '.claude'),
        sessionId(n),
        lines.map((line) => ({ ...line, timestamp })),
      )
    } else {
      const lines = [
        codex.event(0, { type: 'user_message', message: prompt }),
        codex.event(1, { type: 'agent_message', message: answer }),
      ]
      codex.write(
        join(home, '.codex'),
        sessionId(n),
        lines.map((line) => ({ ...line, timestamp })),
      )
    }
  }
}

async function startAgents(bench, home) {
  // With the board, as by default, each need also has a url.
  const plugins = { 'tools-agents': { mailDir: '~/mail' }, board: null }
  const gateway = await startGateway(bench, { via: 'tunnel', home, plugins })
  await until(async () => !(await gateway.call('overview')).computers[0].note)
  return gateway
}

async function measureSize(bench) {
  const home = scratchFolder(bench)
  for (let n = 1; n <= 11; n++) {
    const question = n <= 5 ? 'Shall I reopen the one about refunds?' : ''
    const text = n <= 5 ? `${SENTENCE}${question}` : SENTENCE.repeat(8)
    appendLog(writeBot(home, n, `Support ${n}`).transcript, said(text, Date.now() - n * 60_000))
  }
  const gateway = await startAgents(bench, home)
  const result = await gateway.call('overview')
  const { length } = JSON.stringify(result)
  bench.report({
    what: `the size of \`overview\`, with ${result.agents.length} active agents and ${result.needs.length} needs`,
    measured: `${length} characters`,
    target: 'under 6,000',
    met: length < 6000,
  })
  await gateway.close()
}

async function measureGrowth(bench) {
  const measured = []
  for (const scale of [1, 10]) {
    const home = scratchFolder(bench)
    writeTeam(home, 11 * scale)
    writeSessions(home, 200 * scale)
    const gateway = await startAgents(bench, home)
    const [time] = await medians([() => gateway.call('overview')], { runs: 100 })
    measured.push({ time, memory: memoryOf(gateway.process.pid).now })
    await gateway.close()
  }
  const [few, many] = measured
  const [slower, larger] = [many.time / few.time, many.memory / few.memory]
  bench.report({
    what: '`overview` with ten times the agents (110 Bots, 2,000 sessions)',
    measured: `${ms(many.time)} (${times(slower)}); the gateway has ${mb(many.memory)} (${times(larger)})`,
    target: 'within 10× each',
    met: slower <= 10 && larger <= 10,
  })
}

async function measureIdle(bench, pids, helpers) {
  // The gateway is still collecting the garbage of the calls before.
  await sleep(5000)
  const all = [...new Set([...pids, ...helpers.flatMap(descendants).map(({ pid }) => pid)])]
  const sample = () => ({ cpuMs: cpuMs(all), bytes: linkBytes(pids[0]) })
  const before = sample()
  await sleep(IDLE_SECONDS * 1000)
  const after = sample()
  const percent = (after.cpuMs - before.cpuMs) / IDLE_SECONDS / 10
  const kilobytes = (after.bytes - before.bytes) / IDLE_SECONDS / 1000
  bench.report({
    what: 'all watchers with nothing happening: the gateway, both helpers and both tmux servers',
    measured: `${percent.toFixed(1)}% of a core, ${kilobytes.toFixed(2)} kB/s on the links`,
    target: 'under 5%, and 2 kB/s',
    met: percent < 5 && kilobytes < 2,
  })
}

const sum = (values) => values.reduce((total, each) => total + each, 0)

/** What has crossed the gateway's TCP connections, in both directions. */
function linkBytes(pid) {
  const sockets = execFileSync('ss', ['-tinpHO'], { encoding: 'utf8' }).split('\n')
  const own = sockets.filter((line) => line.includes(`pid=${pid},`)).join('\n')
  return sum([...own.matchAll(/bytes_(?:sent|received):(\d+)/g)].map(([, bytes]) => Number(bytes)))
}

import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { GangwayError } from 'gangway-mcp/plugin'
import { BOT_IDS, startWorker, writeSampleTeam } from './bots.js'

const STEP_DEADLINE_MS = 60_000
const TASK = { agent: 'Sample Ops', task: 'Check that last night’s backup finished.' }

/** Runs the ordinary gateway on sample agents, in a throw-away home, until it is interrupted. */
export async function runDemo(json: boolean): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), 'gangway-demo-'))
  const worker = await startWorker(join(home, 'mail'))
  writeSampleTeam(home)
  const config = writeConfig(home, worker.url)
  const gangway = (...args: string[]) => [process.argv[1] ?? '', ...args, '--config', config]
  const env = { PATH: process.env.PATH, HOME: home }
  const gateway = spawn(process.execPath, gangway('serve', '--json'), {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exited = once(gateway, 'exit')
  const ended = () => exited.then(() => Promise.reject(new Error('its gateway exited')))
  const stop = () => void gateway.kill()
  process.on('SIGINT', stop).on('SIGTERM', stop).on('SIGHUP', stop)
  const cli = async (...args: string[]) => {
    const options = { env, timeout: STEP_DEADLINE_MS }
    return (await promisify(execFile)(process.execPath, gangway(...args), options)).stdout
  }

  try {
    const signal = AbortSignal.timeout(STEP_DEADLINE_MS)
    const printed: unknown[] = await Promise.race([
      once(gateway.stdout, 'data', { signal }),
      ended(),
    ])
    const url = field(String(printed[0]), 'url')
    const [made, link] = await Promise.all([
      cli('token', 'create', '--name', 'demo', '--scope', 'control', '--json'),
      cli('board', '--json'),
      cli('call', 'sample_job'),
      cli('call', 'agent_mail_setup').then(() => cli('call', 'send_task', JSON.stringify(TASK))),
    ])
    const demo = { url, token: field(made, 'token'), board: field(link, 'url'), config }
    console.log(json ? JSON.stringify(demo) : welcome(demo, await cli('overview')))
    await ended()
  } catch (error) {
    if (!gateway.killed)
      throw new GangwayError('FAILED', `The demo stopped: ${String(error)}.`, 'Run it again.')
  } finally {
    stop()
    await exited
    worker.close()
    await rm(home, { recursive: true, force: true, maxRetries: 3 })
  }
}

function field(printed: string, name: string): string {
  const value = (JSON.parse(printed) as Record<string, unknown>)[name]
  if (typeof value !== 'string') throw new Error(`its gateway gave no ${name}`)
  return value
}

function welcome(demo: Record<'url' | 'token' | 'board' | 'config', string>, overview: string) {
  return `These agents are samples. Nothing here touches your files or needs an account.

${overview}
Open the board. The link works once; \`gangway board --config ${demo.config}\` makes another.

  ${demo.board}

Or ask Claude Code about them:

  claude mcp add --transport http gangway-demo ${demo.url} --header "Authorization: Bearer ${demo.token}"

Press Ctrl-C to end the demo and remove all that it made.`
}

/** No shell, no tmux and only the samples' logs, so that neither token nor board opens anything real. */
function writeConfig(home: string, doorbell: string): string {
  const doorbells = BOT_IDS.map((id) => [id, { url: doorbell, key: 'only-a-sample' }] as const)
  const settings = {
    listen: '127.0.0.1:0',
    dataDir: './data',
    logLevel: 'warn',
    plugins: {
      'transport-local': null,
      'tools-agents': {
        sources: { 'grok-bot': null },
        mailDir: join(home, 'mail'),
        doorbells: Object.fromEntries(doorbells),
      },
      board: null,
      [fileURLToPath(new URL('samples.js', import.meta.url))]: null,
    },
    computers: { samples: { transport: 'local' } },
  }
  const file = join(home, 'gangway.yaml')
  writeFileSync(file, JSON.stringify(settings, null, 2))
  return file
}

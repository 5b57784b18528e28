import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { GangwayError, type PluginCommand } from 'gangway-mcp/plugin'
import { listAt, parseJson, textAt } from '../sources/fields.js'
import { startWorker, WORKER, writeSampleTeam } from './team.js'

const STEP_DEADLINE_MS = 60_000
const TASK = 'Check that last night’s backup finished.'

/** Calls a tool on the demo's gateway. */
type Call = (tool: string, input?: object) => Promise<unknown>

export const demo: PluginCommand = {
  name: 'demo',
  description: 'try Gangway on a throw-away team of sample Bots',
  async run({ json }) {
    const home = mkdtempSync(join(tmpdir(), 'gangway-demo-'))
    const worker = await startWorker(join(home, 'mail', WORKER.id))
    writeSampleTeam(home)
    const config = writeConfig(home, worker.url)
    // It is the ordinary gateway, run by the command that is running now.
    const gangway = (...args: string[]) => [
      process.argv[1] ?? '',
      ...args,
      '--config',
      config,
      '--json',
    ]
    const env = { PATH: process.env.PATH, HOME: home }
    const gateway = spawn(process.execPath, gangway('serve'), {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    const exited = once(gateway, 'exit')
    const ended = () => exited.then(() => Promise.reject(new Error('its gateway exited')))
    const stop = () => void gateway.kill()
    process.on('SIGINT', stop).on('SIGTERM', stop).on('SIGHUP', stop)
    const cli = async (...args: string[]) => {
      const { stdout } = await promisify(execFile)(process.execPath, gangway(...args), {
        env,
        timeout: STEP_DEADLINE_MS,
      })
      return parseJson(stdout)
    }
    try {
      const signal = AbortSignal.timeout(STEP_DEADLINE_MS)
      const printed: unknown[] = await Promise.race([
        once(gateway.stdout, 'data', { signal }),
        ended(),
      ])
      const url = required(parseJson(String(printed[0])), 'url')
      const made = await cli('token', 'create', '--name', 'demo', '--scope', 'control')
      const token = required(made, 'token')
      const call: Call = (tool, input = {}) => cli('call', tool, JSON.stringify(input))
      await call('agent_mail_setup')
      if (json) console.log(JSON.stringify({ url, token, config }))
      else await present(call, url, token)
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
  },
}

function required(printed: unknown, field: string): string {
  const text = textAt(printed, field)
  if (text === undefined) throw new Error(`its gateway gave no ${field}`)
  return text
}

async function present(call: Call, url: string, token: string): Promise<void> {
  console.log('These Bots are samples. Nothing here touches your files or needs an account.\n')
  await tour(call)
  console.log('\nTo ask them yourself, add the demo to Claude Code:\n')
  console.log(
    `  claude mcp add --transport http gangway-demo ${url} --header "Authorization: Bearer ${token}"`,
  )
  console.log('\nPress Ctrl-C to end the demo and remove all that it made.')
}

/** Only the agent tools, and only the samples' logs: the demo's token opens nothing real. */
function writeConfig(home: string, doorbell: string): string {
  const agents = {
    sources: { 'grok-bot': null },
    mailDir: join(home, 'mail'),
    doorbells: { [WORKER.id]: { url: doorbell, key: 'only-a-sample' } },
  }
  const settings = {
    listen: '127.0.0.1:0',
    dataDir: './data',
    logLevel: 'warn',
    plugins: { 'transport-local': null, 'tools-agents': agents },
    computers: { samples: { transport: 'local' } },
  }
  const file = join(home, 'gangway.yaml')
  writeFileSync(file, JSON.stringify(settings, null, 2))
  return file
}

/** Asks what an owner would ask first, through the real tools, and prints the answers. */
async function tour(call: Call): Promise<void> {
  console.log(
    'Which Bots worked overnight, and what did they do? (list_agents, agent_transcript)\n',
  )
  for (const agent of listAt(await call('list_agents'), 'agents')) {
    const transcript = await call('agent_transcript', { agent: field(agent, 'id'), limit: 1 })
    const said = field(listAt(transcript, 'entries')[0], 'text')
    const activeAt = field(agent, 'lastActiveAt')
    const when = activeAt ? `${activeAt.slice(11, 16)} UTC` : 'never'
    console.log(`  ${field(agent, 'name').padEnd(16)} ${when.padEnd(10)} ${said}`.trimEnd())
  }

  console.log(`\nAsk ${WORKER.name}: "${TASK}" (send_task, agent_replies)\n`)
  const sent = await call('send_task', { agent: WORKER.id, task: TASK })
  console.log(`  ${field(sent, 'status')}; doorbell ${field(sent, 'doorbell')}`)
  const replies = await call('agent_replies', { taskId: field(sent, 'taskId'), waitMs: 20_000 })
  for (const task of listAt(replies, 'tasks'))
    console.log(`  ${field(task, 'status')}: ${field(task, 'reply')}`)
}

function field(result: unknown, name: string): string {
  return textAt(result, name) ?? ''
}

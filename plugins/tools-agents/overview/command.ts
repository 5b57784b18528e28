import { setTimeout as sleep } from 'node:timers/promises'
import { GangwayError, parseTime, type PluginCommand } from 'gangway-mcp/plugin'
import type { Overview } from './result.js'

/** An agent's state can change with no event, so a watch also looks this often. */
const WATCH_MS = 2000
const CLEAR_SCREEN = '\u001B[H\u001B[2J'

type Context = Parameters<PluginCommand['run']>[1]

export const overviewCommand: PluginCommand = {
  name: 'overview',
  description: 'show what needs you, and what every agent is doing',
  options: [
    { flags: '--watch', description: 'show it again whenever it changes' },
    {
      flags: '--since <TIME>',
      description: 'how far back an agent counts as active (default: 12h)',
    },
    { flags: '--computer <NAME>', description: 'only this computer' },
  ],
  async run({ watch, since: given, computer, json }, context) {
    // A date is in the user's zone. An age stays an age, so that a watch moves on with the time.
    const isDate = typeof given === 'string' && given.includes('-')
    const since = (isDate ? parseTime(given, { timeZone: 'local' }) : undefined) ?? given
    const ask = async (more = {}) =>
      (await context.call('overview', { since, computer, ...more })) as Overview
    const show = (result: Overview) => {
      if (watch && !json) process.stdout.write(process.stdout.isTTY ? CLEAR_SCREEN : '\n')
      if (!json) print(result, context)
      else if (watch) console.log(JSON.stringify(result))
      else context.printJson(result)
    }
    let result = await ask()
    show(result)
    let shown = gist(result)
    while (watch) {
      try {
        result = await ask({ after: result.after, waitMs: WATCH_MS })
        if (gist(result) !== shown) show(result)
        shown = gist(result)
      } catch (error) {
        // The gateway may be restarting.
        if (!(error instanceof GangwayError)) throw error
        if (shown !== error.problem) console.error(`${error.problem} Trying again.`)
        shown = error.problem
        await sleep(WATCH_MS)
      }
    }
  },
}

/** What is on show, so that the same is not printed twice. */
function gist({ paused, needs, agents, quiet, jobs, computers, after }: Overview): string {
  const places = computers.map(({ online, note }) => [online, note])
  const minute = process.stdout.isTTY && Math.floor(Date.now() / 60_000)
  return JSON.stringify([
    paused,
    needs,
    agents,
    quiet,
    jobs.map(({ job }) => job),
    places,
    after,
    minute,
  ])
}

function print(
  { paused, needs, agents, quiet, jobs, computers, note }: Overview,
  context: Context,
): void {
  const table = (header: string[], rows: string[][]) => {
    if (rows.length === 0) return
    context.printTable(header, rows)
    console.log()
  }
  if (paused) console.log('The gateway is paused. To let it act again, run: gangway resume\n')
  if (needs.length === 0) console.log('Nothing needs you.\n')
  table(
    ['NEEDS YOU', 'SINCE', 'COMPUTER', 'ABOUT', 'WHAT'],
    needs.map((need) => {
      const { kind, guessed, since, computer, summary, options } = need
      // A Bot's question is answered by its own id.
      const own = guessed ? need.id : ''
      const about =
        need.approvalId ?? need.taskId ?? need.job ?? need.paneId ?? need.questionId ?? own
      const choices = options?.length ? ` [${options.map(({ label }) => label).join(' | ')}]` : ''
      const what = summary + choices + (need.advice ? ` (${need.advice})` : '')
      return [guessed ? `${kind} (guessed)` : kind, age(since), computer, about, what]
    }),
  )
  table(
    ['AGENT', 'STATE', 'ACTIVE', 'COMPUTER', 'PANE', 'LAST'],
    agents.map(({ name, state, lastActiveAt, computer, paneId = '', lastMessage, lastAction }) => {
      const last = state === 'working' ? (lastAction ?? lastMessage) : (lastMessage ?? lastAction)
      return [name, state, lastActiveAt ? age(lastActiveAt) : '', computer, paneId, last ?? '']
    }),
  )
  if (quiet > 0) console.log(`Quiet agents: ${quiet}\n`)
  table(
    ['JOB', 'COMPUTER', 'STARTED', 'WHAT'],
    jobs.map(({ job, computer, startedAt, label }) => [job, computer, age(startedAt), label]),
  )
  table(
    ['COMPUTER', 'STATE', 'NOTE'],
    computers.map(({ name, online, lastSeenAt, note = '' }) => {
      return [name, online ? 'online' : `away, last seen ${age(lastSeenAt)}`, note]
    }),
  )
  if (note) console.log(note)
}

function age(time: string | null): string {
  if (time === null) return 'never'
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000)
  if (minutes < 1) return 'just now'
  if (minutes < 120) return `${minutes} min ago`
  return minutes < 2880
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / 1440)} days ago`
}

import { defineTool, MAX_RESULT_CHARS, MAX_WAIT_MS, takeWhatFits, Type } from 'gangway-mcp/plugin'
import type { Computer, Gangway, Static, Tool, ToolContext } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { Cursor, parseSince, UNTRUSTED } from '../arguments.js'
import type { LiveAgent } from '../public.js'
import { nameOf, type Roster } from '../roster/roster.js'
import { lastMessageOf, stateOf, STATES } from '../roster/statuses.js'
import { excerpt } from '../sources/fields.js'
import type { Needs } from './needs.js'
import { AGENTS_WATCHED, type Watcher } from './watcher.js'

/** How long to wait for a computer that has just connected to be read. */
const LOADING_WAIT_MS = 800
const MAX_EVENTS = 50
/** The agents' last messages and actions share this many characters, within these bounds for each. */
const EXCERPTS = { total: 1100, shortest: 60, longest: 300 }
/** What holds up work comes before what only reports the past. Within a kind, the oldest is first. */
const URGENCY = ['approval', 'question', 'stuck', 'failed']
const ACTING_TOOLS = ['answer_pane', 'send_task', 'cancel_task']

const Text = Type.Optional(Type.String())
const SeenAt = Type.Optional(
  Type.String({ description: 'Its computer is away. This is as of then.' }),
)
const OPEN = { additionalProperties: true }

const Need = Type.Object(
  {
    id: Type.String(),
    kind: Type.Enum(['question', 'failed', 'stuck', 'approval']),
    computer: Type.String(),
    summary: Type.String(),
    since: Type.String(),
    agent: Text,
    agentId: Text,
    paneId: Text,
    taskId: Text,
    job: Text,
    question: Text,
    questionId: Text,
    options: Type.Optional(Type.Array(Type.Object({ label: Type.String(), detail: Text }, OPEN))),
    guessed: Type.Optional(
      Type.Boolean({ description: 'A message that only looks like a question.' }),
    ),
    url: Text,
    seenAt: SeenAt,
  },
  OPEN,
)

const ShownAgent = Type.Object({
  id: Type.String(),
  name: Type.String(),
  source: Type.String({ description: '`pane` for an agent in a terminal whose log is not known.' }),
  computer: Type.String(),
  state: Type.Enum(STATES),
  lastActiveAt: Type.Union([Type.String(), Type.Null()]),
  lastMessage: Text,
  lastAction: Text,
  paneId: Text,
  program: Text,
  folder: Text,
  seenAt: SeenAt,
})
type ShownAgent = Static<typeof ShownAgent>

export const Overview = Type.Object({
  paused: Type.Optional(Type.Boolean({ description: 'The owner has stopped all acting.' })),
  needs: Type.Array(Need),
  may: Type.Optional(Type.Array(Type.String(), { description: 'Your tools for acting on needs.' })),
  agents: Type.Array(ShownAgent),
  quiet: Type.Integer({ description: 'How many agents are left out.' }),
  jobs: Type.Array(
    Type.Object(
      {
        job: Type.String(),
        computer: Type.String(),
        tool: Type.String(),
        label: Type.String(),
        startedAt: Type.String(),
      },
      OPEN,
    ),
  ),
  computers: Type.Array(
    Type.Object({
      name: Type.String(),
      online: Type.Boolean(),
      lastSeenAt: Type.Union([Type.String(), Type.Null()]),
      note: Text,
    }),
  ),
  events: Type.Optional(
    Type.Array(
      Type.Object(
        {
          id: Type.Integer(),
          type: Type.String(),
          time: Type.String(),
          computer: Text,
          summary: Type.String(),
        },
        OPEN,
      ),
    ),
  ),
  after: Type.String({ description: 'Pass it back to get what has happened since.' }),
  note: Text,
})
export type Overview = Static<typeof Overview>

interface Parts {
  gangway: Gangway
  roster: Roster
  needs: Needs
  watchers: ReadonlyMap<string, Watcher>
}

export function overview({ gangway, roster, needs, watchers }: Parts): Tool {
  return defineTool({
    name: 'overview',
    title: 'See what every agent is doing',
    description:
      'Start here. What needs the owner (questions, failures, stuck work), the agents that are busy or were active, ' +
      'running jobs and the computers, even while they sleep. Answer a need with a questionId by answer_pane, any other ' +
      'question by send_task (replyTo its taskId). To wait for anything, pass the last result’s after, and waitMs. ' +
      UNTRUSTED,
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      since: Type.String({ minLength: 1, default: '12h', description: 'ISO time, or an age.' }),
      after: Cursor,
      waitMs: Type.Integer({ minimum: 0, maximum: MAX_WAIT_MS, default: 0 }),
      limit: Type.Integer({
        minimum: 1,
        maximum: AGENTS_WATCHED,
        default: 30,
        description: 'Of agents.',
      }),
    }),
    output: Overview,
    async run({ since, after, waitMs, limit }, context) {
      const { computers, caller } = context
      const activeSince = parseSince('since', since) ?? ''
      const loaded = computers.flatMap(({ name }) => watchers.get(name)?.loaded ?? [])
      await pTimeout(Promise.all(loaded), { milliseconds: LOADING_WAIT_MS, message: false })
      needs.flush()
      const news = await awaitEvents(gangway, context, after, waitMs)
      needs.flush()

      const all = computers.flatMap((computer) => agentsOn(roster, computer, context))
      const paneOf = ({ computer, agentId }: { computer: string; agentId?: unknown }) =>
        all.find((each) => each.paneId && each.id === agentId && each.computer === computer)?.paneId
      const byName = new Map(computers.map((computer) => [computer.name, computer]))
      const open = gangway.needs
        .list(caller)
        .filter(({ computer }) => byName.has(computer))
        .sort((a, b) => URGENCY.indexOf(a.kind) - URGENCY.indexOf(b.kind))
        .map((need) => ({
          ...need,
          paneId: need.paneId ?? paneOf(need),
          seenAt: seenAt(byName.get(need.computer)),
        }))
      const active = chooseAgents(all, open, activeSince)
      const jobs = computers.flatMap((computer) =>
        gangway
          .runningJobs(computer.name, caller)
          .map((job) => ({ ...job, computer: computer.name })),
      )
      const places = computers.map(({ name, online, lastSeenAt = null }) => {
        const note = (online && watchers.get(name)?.problems.join(' ')) || undefined
        return { name, online, lastSeenAt, note }
      })

      let used = JSON.stringify([news.events, places]).length + 1000
      const fit = <Item>(items: Item[], share: number) => {
        const taken = takeWhatFits(items, MAX_RESULT_CHARS - (MAX_RESULT_CHARS - used) * share)
        used += JSON.stringify(taken).length
        return taken
      }
      const shown = {
        needs: fit(open, 0.7),
        jobs: fit(jobs, 0.3),
        agents: fit(withExcerpts(active.slice(0, limit)), 1),
      }
      const notes = [
        news.lost && `${news.lost} Events may have been missed; this is the present state.`,
        leftOut(open, shown.needs, 'needs', 'Name a computer, or deal with these first.'),
        leftOut(active, shown.agents, 'active agents', 'Raise limit, or see list_agents.'),
        leftOut(jobs, shown.jobs, 'jobs', 'See status.'),
      ]
      return {
        paused: gangway.paused || undefined,
        needs: shown.needs,
        may: open.length > 0 ? ACTING_TOOLS.filter((tool) => context.mayCall(tool)) : undefined,
        agents: shown.agents,
        quiet: all.length - shown.agents.length,
        jobs: shown.jobs,
        computers: places,
        events: after === undefined && waitMs === 0 ? undefined : news.events,
        after: news.after,
        note: notes.filter(Boolean).join(' ') || undefined,
      }
    },
  })
}

/** The events on these computers since `after`, or from now on. It waits for the first. */
async function awaitEvents(
  { events: log }: Gangway,
  { caller, computers, signal }: ToolContext,
  after: string | undefined,
  waitMs: number,
) {
  const endsAt = performance.now() + waitMs
  const isHere = ({ computer }: { computer?: string }) =>
    computer === undefined || computers.some(({ name }) => name === computer)
  for (let cursor = after; ;) {
    const page = log.after(caller, cursor, MAX_EVENTS)
    const here = page.events.filter(isHere)
    const events = takeWhatFits(here, MAX_RESULT_CHARS * 0.6)
    if (events.length < here.length) {
      const count = page.events.findIndex((each) => each === events.at(-1)) + 1
      return { ...log.after(caller, cursor, count), events }
    }
    cursor = page.after
    if (events.length === 0 && page.events.length === MAX_EVENTS) continue
    const milliseconds = endsAt - performance.now()
    if (events.length > 0 || page.lost || milliseconds < 1) return { ...page, events }

    const waited = new AbortController()
    await pTimeout(log.next(waited.signal), { milliseconds, signal, message: false }).finally(() =>
      waited.abort(),
    )
  }
}

/** One entry for each agent in the gateway's copy, joined with its pane, and one for each other pane. */
function agentsOn(roster: Roster, computer: Computer, context: ToolContext): ShownAgent[] {
  const panes = roster.panes(computer.name, context)
  const unjoined = new Set(panes.all)
  const where = { computer: computer.name, seenAt: seenAt(computer) }
  const agents = roster.known(computer).map(({ agent, source, status }): ShownAgent => {
    const pane = panes.bySession.get(agent.id)
    if (pane) unjoined.delete(pane)
    return {
      id: agent.id,
      name: nameOf(agent),
      source: source.name,
      ...where,
      state: stateOf(status, pane),
      lastActiveAt: agent.lastActiveAt ?? null,
      lastMessage: lastMessageOf(status),
      lastAction: agent.lastAction,
      paneId: pane?.paneId,
      folder: agent.folder ?? pane?.folder,
    }
  })
  const ofPane = ({ paneId, program, title, state, since, folder }: LiveAgent): ShownAgent => {
    const name = excerpt(title ?? '', 80) || program
    return {
      id: paneId,
      name,
      source: 'pane',
      ...where,
      state,
      lastActiveAt: since,
      paneId,
      program,
      folder,
    }
  }
  return [...agents, ...[...unjoined].map(ofPane)]
}

/** Those that are blocked or have a need, then those at work, then the most recently active. */
function chooseAgents(all: ShownAgent[], needs: Overview['needs'], since: string): ShownAgent[] {
  const inNeed = new Set(needs.map(({ computer, agentId = '' }) => `${computer}/${agentId}`))
  const rank = ({ state, computer, id }: ShownAgent) =>
    state === 'blocked' || inNeed.has(`${computer}/${id}`) ? 2 : state === 'working' ? 1 : 0
  const place = (agent: ShownAgent) => `${rank(agent)} ${agent.lastActiveAt ?? ''} ${agent.id}`
  return all
    .filter((agent) => rank(agent) > 0 || (agent.lastActiveAt ?? '') >= since)
    .map((agent) => ({ agent, place: place(agent) }))
    .sort((a, b) => (a.place < b.place ? 1 : -1))
    .map(({ agent }) => agent)
}

/** Shortens the agents' texts. A last action gives way to a last message that it repeats or crowds. */
function withExcerpts(agents: ShownAgent[]): ShownAgent[] {
  const isCrowded = agents.length * 2 * EXCERPTS.shortest > EXCERPTS.total
  const distinct = agents.map((agent) => {
    const start = agent.lastMessage && excerpt(agent.lastMessage, 40).replace(/…$/, '')
    const givesWay =
      start && (agent.lastAction?.includes(start) || (isCrowded && agent.state !== 'working'))
    return givesWay ? { ...agent, lastAction: undefined } : agent
  })
  const texts = distinct.flatMap((each) => [each.lastMessage, each.lastAction]).filter(Boolean)
  const share = Math.floor(EXCERPTS.total / texts.length)
  const room = Math.min(Math.max(share, EXCERPTS.shortest), EXCERPTS.longest)
  return distinct.map((agent) => ({
    ...agent,
    lastMessage: agent.lastMessage && excerpt(agent.lastMessage, room),
    lastAction: agent.lastAction && excerpt(agent.lastAction, room),
  }))
}

function seenAt(computer: Computer | undefined): string | undefined {
  return computer?.online ? undefined : computer?.lastSeenAt
}

function leftOut(all: unknown[], shown: unknown[], what: string, advice: string) {
  return (
    all.length > shown.length && `${all.length - shown.length} more ${what} are left out. ${advice}`
  )
}

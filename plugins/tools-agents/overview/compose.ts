// Makes an overview: first all that the caller may see, and then as much of it as fits in a result.
import type { FastifyInstance } from 'fastify'
import type { KnownAgent } from 'gangway-mcp/agents'
import { MAX_RESULT_CHARS, takeWhatFits, type Need, type ToolContext } from 'gangway-mcp/plugin'
import type { MayOf } from '../mail/index.js'
import { MAX_TASK_NEEDS, type TaskNeeds } from '../mail/needs.js'
import { chooseAgents, toShown, withExcerpts } from './agents.js'
import type { awaitEvents } from './await-events.js'
import { seenAt } from './result.js'

/**
 * What holds up work comes before what only reports the past, and that before what may be no question at
 * all. Within a kind, the oldest is first.
 */
const URGENCY = ['approval', 'question', 'stuck', 'failed', 'guess']
const SHORT_REQUEST_CHARS = 500
const CROWDED = {
  request: undefined,
  options: undefined,
  requestLeftOut: true,
  advice: 'Its request did not fit here. list_agents has it, with the options.',
}
const ACTING_TOOLS = ['answer_pane', 'send_task', 'cancel_task']

/** From memory, so that no computer can delay it. */
export function gather(
  { gangway, agents: registry }: FastifyInstance,
  taskNeeds: TaskNeeds,
  context: ToolContext,
) {
  const { caller } = context
  const byName = new Map(context.computers.map((computer) => [computer.name, computer]))
  const agents = registry.known(context)
  const paneOf = ({ computer, agentId }: { computer: string; agentId?: unknown }) =>
    agents.find((each) => each.paneId && each.id === agentId && each.computer.name === computer)
      ?.paneId
  const needs = gangway.needs
    .list(caller)
    .filter(({ computer }) => byName.has(computer))
    .sort((a, b) => urgencyOf(a) - urgencyOf(b))
    .map((need) => ({
      ...need,
      // It is for send_task, and would tell a model no more than `since` does.
      askedAt: undefined,
      paneId: need.paneId ?? paneOf(need),
      seenAt: seenAt(byName.get(need.computer)),
    }))
  const jobs = context.computers.flatMap(({ name }) =>
    gangway.runningJobs(name, caller).map((job) => ({ ...job, computer: name })),
  )
  const computers = context.computers.map(({ name, online, lastSeenAt = null }) => {
    const note = (online && registry.problemsOn(name).join(' ')) || undefined
    return { name, online, lastSeenAt, note }
  })
  return {
    agents,
    needs,
    jobs,
    computers,
    paused: gangway.paused || undefined,
    may: needs.length > 0 ? ACTING_TOOLS.filter((tool) => context.mayCall(tool)) : undefined,
    hasMoreReplies:
      context.mayCall('agent_replies') && computers.some(({ name }) => taskNeeds.crowded.has(name)),
  }
}

/** `isFollowing`: the caller asked for events too. */
export function toOverview(
  all: ReturnType<typeof gather>,
  news: Awaited<ReturnType<typeof awaitEvents>>,
  { activeSince, limit, isFollowing }: { activeSince: string; limit: number; isFollowing: boolean },
  mayOf: (agents: readonly KnownAgent[]) => ReturnType<MayOf>,
) {
  // Each list in turn may take this share of the room that is left in the result.
  let used = JSON.stringify([news.events, all.computers]).length + 1000
  const fit = <Item>(items: Item[], share: number) => {
    const taken = takeWhatFits(items, MAX_RESULT_CHARS - (MAX_RESULT_CHARS - used) * share)
    used += JSON.stringify(taken).length
    return taken
  }
  const active = chooseAgents(all.agents, all.needs, activeSince)
  const needs = fit(withRequestsThatFit(all.needs, (MAX_RESULT_CHARS - used) * 0.7), 0.7)
  const jobs = fit(all.jobs, 0.3)
  const first = active.slice(0, limit)
  const may = mayOf(first)
  const shown = first.map((agent) => toShown(agent, may(agent), all.needs))
  const agents = fit(withExcerpts(shown), 1)
  const rest = { needs: all.needs.length - needs.length, jobs: all.jobs.length - jobs.length }
  const notes = [
    news.lost && `${news.lost} Events may have been missed; this is the present state.`,
    leftOut(all.needs, needs, 'needs', adviseOnNeeds(all.needs.slice(needs.length))),
    all.hasMoreReplies &&
      `Only ${MAX_TASK_NEEDS} replies on a computer are needs. More wait, in agent_replies.`,
    leftOut(active, agents, 'active agents', 'Raise limit, or see list_agents.'),
    leftOut(all.jobs, jobs, 'jobs', 'See status.'),
  ]
  return {
    paused: all.paused,
    needs,
    may: all.may,
    agents,
    quiet: all.agents.length - agents.length,
    leftOut: rest.needs + rest.jobs > 0 ? rest : undefined,
    jobs,
    computers: all.computers,
    events: isFollowing ? news.events : undefined,
    after: news.after,
    note: notes.filter(Boolean).join(' ') || undefined,
  }
}

/** Long requests must not crowd other needs out. One that gives way has no options, so nobody allows it unseen. */
function withRequestsThatFit<Shown extends Need>(needs: Shown[], room: number): Shown[] {
  const sizeOf = (value: unknown) => JSON.stringify(value).length
  const long = needs.filter(({ request }) => request && sizeOf(request) > SHORT_REQUEST_CHARS)
  let excess = sizeOf(needs) - room
  const crowded = new Set<Shown>()
  // The first always stays, so that answering makes room for the rest.
  for (const need of long.slice(1).reverse()) {
    if (excess > 0) crowded.add(need)
    excess -= sizeOf(need.request) - CROWDED.advice.length
  }
  return needs.map((need) => (crowded.has(need) ? { ...need, ...CROWDED } : need))
}

function urgencyOf({ kind, guessed }: Need): number {
  return URGENCY.indexOf(guessed ? 'guess' : kind)
}

function adviseOnNeeds(hidden: Need[]): string {
  const guesses = hidden.filter(({ guessed }) => guessed).length
  const share = guesses > 0 ? `Guessed questions among them: ${guesses}. ` : ''
  return `${share}Name a computer, or deal with these first.`
}

function leftOut(all: unknown[], shown: unknown[], what: string, advice: string) {
  return (
    all.length > shown.length && `${all.length - shown.length} more ${what} are left out. ${advice}`
  )
}

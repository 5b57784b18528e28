import type { FastifyInstance } from 'fastify'
import { AGENTS_WATCHED } from 'gangway-mcp/agents'
import { defineTool, MAX_RESULT_CHARS, MAX_WAIT_MS, takeWhatFits, Type } from 'gangway-mcp/plugin'
import type { Need } from 'gangway-mcp/plugin'
import { Cursor, parseSince, UNTRUSTED } from '../arguments.js'
import { MAX_TASK_NEEDS, type TaskNeeds } from '../mail/needs.js'
import { chooseAgents, toShown, withExcerpts } from './agents.js'
import { awaitEvents } from './await-events.js'
import { Overview, seenAt } from './result.js'

/** How long to wait for a computer that has just connected to be read. */
const LOADING_WAIT_MS = 800
/**
 * What holds up work comes before what only reports the past, and that before what may be no question at
 * all. Within a kind, the oldest is first.
 */
const URGENCY = ['approval', 'question', 'stuck', 'failed', 'guess']
const ACTING_TOOLS = ['answer_pane', 'send_task', 'cancel_task']

export function overview({ gangway, agents }: FastifyInstance, needs: TaskNeeds) {
  return defineTool({
    name: 'overview',
    title: 'See what every agent is doing',
    description:
      'Start here. What needs the owner (questions, failures, stuck work), the agents that are busy or were active, ' +
      'running jobs and the computers, even while they sleep. Answer a need with a questionId by answer_pane, any other ' +
      'question by send_task (replyTo its id). To wait for anything, pass the last result’s after, and waitMs. ' +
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
      await agents.whenLoaded(computers, LOADING_WAIT_MS)
      needs.flush()
      const news = await awaitEvents(gangway, context, after, waitMs)
      needs.flush()

      const all = agents.known(context).map(toShown)
      const paneOf = ({ computer, agentId }: { computer: string; agentId?: unknown }) =>
        all.find((each) => each.paneId && each.id === agentId && each.computer === computer)?.paneId
      const byName = new Map(computers.map((computer) => [computer.name, computer]))
      const open = gangway.needs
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
      const active = chooseAgents(all, open, activeSince)
      const jobs = computers.flatMap((computer) =>
        gangway
          .runningJobs(computer.name, caller)
          .map((job) => ({ ...job, computer: computer.name })),
      )
      const places = computers.map(({ name, online, lastSeenAt = null }) => {
        const note = (online && agents.problemsOn(name).join(' ')) || undefined
        return { name, online, lastSeenAt, note }
      })

      // Each list in turn may take this share of the room that is left in the result.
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
      const rest = {
        needs: open.length - shown.needs.length,
        jobs: jobs.length - shown.jobs.length,
      }
      const isCrowded = computers.some(({ name }) => needs.crowded.has(name))
      const notes = [
        news.lost && `${news.lost} Events may have been missed; this is the present state.`,
        leftOut(open, shown.needs, 'needs', adviseOnNeeds(open.slice(shown.needs.length))),
        isCrowded &&
          context.mayCall('agent_replies') &&
          `Only ${MAX_TASK_NEEDS} replies on a computer are needs. More wait, in agent_replies.`,
        leftOut(active, shown.agents, 'active agents', 'Raise limit, or see list_agents.'),
        leftOut(jobs, shown.jobs, 'jobs', 'See status.'),
      ]
      return {
        paused: gangway.paused || undefined,
        needs: shown.needs,
        may: open.length > 0 ? ACTING_TOOLS.filter((tool) => context.mayCall(tool)) : undefined,
        agents: shown.agents,
        quiet: all.length - shown.agents.length,
        leftOut: rest.needs + rest.jobs > 0 ? rest : undefined,
        jobs: shown.jobs,
        computers: places,
        events: after === undefined && waitMs === 0 ? undefined : news.events,
        after: news.after,
        note: notes.filter(Boolean).join(' ') || undefined,
      }
    },
  })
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

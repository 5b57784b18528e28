import type { FastifyInstance } from 'fastify'
import { AGENTS_WATCHED } from 'gangway-mcp/agents'
import { defineTool, MAX_WAIT_MS, Type } from 'gangway-mcp/plugin'
import { Cursor, parseSince, UNTRUSTED } from '../arguments.js'
import type { MayOf } from '../mail/index.js'
import type { TaskNeeds } from '../mail/needs.js'
import { awaitEvents } from './await-events.js'
import { gather, toOverview } from './compose.js'
import { Overview } from './result.js'

/** How long to wait for a computer that has just connected to be read. */
const LOADING_WAIT_MS = 800

export function overview(app: FastifyInstance, taskNeeds: TaskNeeds, mayOf: MayOf) {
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
      const activeSince = parseSince('since', since) ?? ''
      await app.agents.whenLoaded(context.computers, LOADING_WAIT_MS)
      taskNeeds.flush()
      const news = await awaitEvents(app.gangway, context, after, waitMs)
      taskNeeds.flush()
      const isFollowing = after !== undefined || waitMs > 0
      const all = gather(app, taskNeeds, context)
      return toOverview(all, news, { activeSince, limit, isFollowing }, (agents) =>
        mayOf(agents, context),
      )
    },
  })
}

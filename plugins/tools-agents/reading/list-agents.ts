import {
  badCursor,
  DIALOG_FIELDS,
  dialogFields,
  excerpt,
  May,
  placeOf,
  STATES,
  type Agents,
  type KnownAgent,
} from 'gangway-mcp/agents'
import { defineTool, GangwayError, takeWhatFits, Type } from 'gangway-mcp/plugin'
import { Cursor, parseSince, Since, UNTRUSTED } from '../arguments.js'
import type { MayOf } from '../mail/index.js'
import type { OpenCount, Tasks } from '../mail/tasks.js'

const LAST_MESSAGE_CHARS = 160
const TextOrNull = Type.Union([Type.String(), Type.Null()])

const ListedAgent = Type.Object({
  id: Type.String(),
  name: Type.String(),
  source: Type.String(),
  computer: Type.String(),
  state: Type.Enum(STATES),
  lastActiveAt: TextOrNull,
  lastMessage: Type.Optional(Type.String()),
  paneId: Type.Optional(Type.String()),
  program: Type.Optional(Type.String()),
  lastAction: TextOrNull,
  description: Type.Optional(Type.String()),
  folder: Type.Optional(Type.String()),
  members: Type.Optional(Type.Array(Type.String(), { description: 'Of a group chat.' })),
  may: May,
  question: Type.Optional(Type.String()),
  ...DIALOG_FIELDS,
  openTasks: Type.Integer(),
  unansweredQuestions: Type.Integer(),
  seenAt: Type.Optional(
    Type.String({ description: 'Its computer did not answer; this is how it was then.' }),
  ),
})

export function listAgents(registry: Agents, tasks: Tasks, mayOf: MayOf) {
  return defineTool({
    name: 'list_agents',
    title: 'List the agents',
    description:
      'Lists the agents on every computer, the most recently active first, with what each last did and its open tasks. ' +
      `For a computer that is away it gives the last list seen. ${UNTRUSTED}`,
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      source: Type.Optional(
        Type.String({ minLength: 1, description: `Such as ${registry.sources.join(', ')}.` }),
      ),
      activeSince: Since,
      limit: Type.Integer({ minimum: 1, maximum: 1000, default: 50 }),
      cursor: Cursor,
    }),
    output: Type.Object({
      agents: Type.Array(ListedAgent),
      total: Type.Integer(),
      nextCursor: Type.Optional(Type.String()),
      unreachable: Type.Optional(
        Type.Array(Type.Object({ computer: Type.String(), error: Type.String() })),
      ),
      note: Type.Optional(Type.String()),
    }),
    async run({ source, activeSince, limit, cursor }, context) {
      const { computers } = context
      const since = parseSince('activeSince', activeSince) ?? ''
      const after = cursor === undefined ? undefined : readCursor(cursor)
      const chosen = source === undefined ? undefined : choose(registry, source)
      const { agents, unlisted } = await registry.list(context, {
        sources: chosen === undefined ? undefined : [chosen],
      })
      const active = agents.filter(
        (each) => (each.lastActiveAt ?? '') >= since && each.source === (chosen ?? each.source),
      )
      const rest = active.filter((each) => after === undefined || placeOf(each) < after)
      const { agents: page, errors } = await registry.describe(rest.slice(0, limit), context)

      const distinct = new Map(
        unlisted.map((each) => [`${each.computer.name} ${each.error.code}`, each]),
      )
      const unreachable = [...distinct.values()].map(({ computer, error }) => ({
        computer: computer.name,
        error: String(error),
      }))
      const warnings = [...active, ...page].flatMap(({ listed }) => listed?.warning ?? [])
      const remarks = {
        unreachable: unreachable.length > 0 ? unreachable : undefined,
        note:
          [...new Set([...warnings, ...errors.map(({ problem }) => problem)])].join(' ') ||
          undefined,
      }
      const open = new Map(computers.map(({ name }) => [name, tasks.countOpen(name)]))
      const may = mayOf(page, context)
      const listed = page.map((each) => {
        return { ...toListed(each, open.get(each.computer.name) ?? []), may: may(each) }
      })
      const shown = takeWhatFits(listed, JSON.stringify(remarks).length + 1000)
      const last = rest.length > shown.length ? rest[shown.length - 1] : undefined
      const nextCursor = last && Buffer.from(placeOf(last)).toString('base64url')
      return { agents: shown, total: active.length, nextCursor, ...remarks }
    },
  })
}

function toListed(agent: KnownAgent, open: readonly OpenCount[]) {
  const { id, name, source, state, lastActiveAt = null, lastAction = null } = agent
  const { lastMessage, paneId, program, folder, seenAt, question } = agent
  const { description, members } = agent.listed ?? {}
  const count = (questions: boolean) =>
    open
      .filter(({ agentId, status }) => agentId === id && (status === 'question') === questions)
      .reduce((sum, each) => sum + each.count, 0)
  const mail = { openTasks: count(false), unansweredQuestions: count(true) }
  return {
    ...{ id, name, source, computer: agent.computer.name, state, lastActiveAt, lastAction },
    lastMessage: lastMessage && excerpt(lastMessage, LAST_MESSAGE_CHARS),
    ...{ paneId, program, description, folder, members, ...mail, seenAt },
    ...(question && { question: question.asks, ...dialogFields(question) }),
  }
}

function choose({ sources }: Agents, source: string): string {
  if ([...sources, 'pane'].includes(source.toLowerCase())) return source.toLowerCase()
  const fix = `Choose from: ${sources.join(', ')}.`
  throw new GangwayError('INVALID_ARGUMENTS', 'source is not one that this gateway reads.', fix)
}

function readCursor(cursor: string): string {
  const place = Buffer.from(cursor, 'base64url').toString()
  if (!/^(0|\d{4}-\S+Z) \S+ \S+ ./.test(place)) throw badCursor()
  return place
}

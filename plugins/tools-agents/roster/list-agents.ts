import { badCursor, excerpt } from 'gangway-mcp/agents'
import { defineTool, GangwayError, takeWhatFits, Type, type Tool } from 'gangway-mcp/plugin'
import { Cursor, parseSince, Since, UNTRUSTED } from '../arguments.js'
import type { OpenCount, Tasks } from '../mail/tasks.js'
import { nameOf, placeOf, type Located, type Roster } from './roster.js'
import { lastMessageOf, stateOf, STATES } from './statuses.js'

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
  lastAction: TextOrNull,
  description: Type.Optional(Type.String()),
  folder: Type.Optional(Type.String()),
  members: Type.Optional(Type.Array(Type.String(), { description: 'Of a group chat.' })),
  openTasks: Type.Integer(),
  unansweredQuestions: Type.Integer(),
  seenAt: Type.Optional(
    Type.String({ description: 'Its computer did not answer; this is how it was then.' }),
  ),
})

export function listAgents(roster: Roster, tasks: Tasks): Tool {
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
        Type.String({ minLength: 1, description: `Such as ${sourceNames(roster)}.` }),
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
      const { agents, unreachable: errors } = await roster.list(computers, {
        sources: choose(roster, source),
      })
      const active = agents.filter(({ agent }) => (agent.lastActiveAt ?? '') >= since)
      const rest = active.filter((each) => after === undefined || placeOf(each) < after)
      const page = await roster.describe(rest.slice(0, limit))

      const unreachable = errors.map(({ computer, error }) => ({ computer, error: String(error) }))
      const warnings = new Set([...agents, ...page].flatMap(({ agent }) => agent.warning ?? []))
      const remarks = {
        unreachable: unreachable.length > 0 ? unreachable : undefined,
        note: [...warnings].join(' ') || undefined,
      }
      const open = new Map(computers.map(({ name }) => [name, tasks.countOpen(name)]))
      const panes = new Map(computers.map(({ name }) => [name, roster.panes(name, context)]))
      const listed = page.map((each) => {
        const status = roster.statusOf(each)
        const pane = panes.get(each.computer.name)?.bySession.get(each.agent.id)
        const said = lastMessageOf(status)
        return {
          ...toListed(each, open.get(each.computer.name) ?? []),
          state: stateOf(status, pane),
          lastMessage: said && excerpt(said, LAST_MESSAGE_CHARS),
          paneId: pane?.paneId,
        }
      })
      const shown = takeWhatFits(listed, JSON.stringify(remarks).length + 1000)
      const last = rest.length > shown.length ? rest[shown.length - 1] : undefined
      const nextCursor = last && Buffer.from(placeOf(last)).toString('base64url')
      return { agents: shown, total: active.length, nextCursor, ...remarks }
    },
  })
}

function toListed({ agent, source, computer, seenAt }: Located, open: readonly OpenCount[]) {
  const { id, lastActiveAt = null, lastAction = null, description, folder, members } = agent
  const where = { source: source.name, computer: computer.name }
  const count = (questions: boolean) =>
    open
      .filter(({ agentId, status }) => agentId === id && (status === 'question') === questions)
      .reduce((sum, each) => sum + each.count, 0)
  const mail = { openTasks: count(false), unansweredQuestions: count(true) }
  const details = { description, folder, members, ...mail, seenAt }
  return { id, name: nameOf(agent), ...where, lastActiveAt, lastAction, ...details }
}

function choose(roster: Roster, source: string | undefined) {
  if (source === undefined) return roster.sources
  const chosen = roster.sources.filter(({ name }) => name === source.toLowerCase())
  if (chosen.length > 0) return chosen
  const fix = `Choose from: ${sourceNames(roster)}.`
  throw new GangwayError('INVALID_ARGUMENTS', 'source is not one that this gateway reads.', fix)
}

function sourceNames({ sources }: Roster): string {
  return sources.map(({ name }) => name).join(', ')
}

function readCursor(cursor: string): string {
  const place = Buffer.from(cursor, 'base64url').toString()
  if (!/^(0|\d{4}-\S+Z) \S+ \S+ ./.test(place)) throw badCursor()
  return place
}

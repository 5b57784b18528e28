import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import type { Terminals } from '../terminals.js'
import type { Receipts } from '../typing/receipts.js'
import { Pattern } from '../waits/pattern.js'
import { firstToEnd, Wait, WaitResult } from '../waits/wait.js'
import { PaneId } from './fields.js'

const MOST_PANES = 200
/** Time for the last look, if tmux is slow to answer it. */
const GRACE_MS = 30_000

const After = Type.String({ minLength: 1, maxLength: 200 })
const Afters = Type.Array(Type.String({ maxLength: 200 }), { maxItems: MOST_PANES })
const SHARED_INPUT = {
  pattern: Type.Optional(
    Type.String({ minLength: 1, maxLength: 1000, description: 'A regular expression.' }),
  ),
  timeoutMs: Type.Integer({ minimum: 0, maximum: 3_600_000, default: 30_000 }),
}
const deadlineMs = ({ timeoutMs }: { timeoutMs: number }) => timeoutMs + GRACE_MS

export function waitForPane(terminals: Terminals, receipts: Receipts) {
  return defineTool({
    name: 'wait_for_pane',
    title: 'Wait for a pane',
    description:
      'Waits until the agent in a pane finishes, blocks on a question or exits, or the pane prints ' +
      'pattern, and returns the screen. After send_message, pass its after, so that the wait is for ' +
      'that message’s answer. A timeout ends only the wait.',
    effect: 'read',
    input: Type.Object({ paneId: PaneId, after: Type.Optional(After), ...SHARED_INPUT }),
    output: WaitResult,
    deadlineMs,
    run({ paneId, after, pattern: source, timeoutMs }, context) {
      if (after !== undefined && receipts.find(after).paneId !== paneId) throw wrongPane()
      const pattern = source === undefined ? undefined : new Pattern(source, context)
      const settlesFor = pattern ? (['blocked'] as const) : (['blocked', 'idle', 'none'] as const)
      const wait = new Wait(terminals.find(paneId, context), {
        receipts,
        after,
        pattern,
        settlesFor,
        mask: context.mask,
      })
      return firstToEnd([wait], timeoutMs, context.signal)
    },
  })
}

export function waitForAny(terminals: Terminals, receipts: Receipts) {
  return defineTool({
    name: 'wait_for_any',
    title: 'Wait for any agent',
    description:
      'Like wait_for_pane, for the first of several panes to finish, block, exit or print pattern. ' +
      'An agent that is already idle does not count, unless you pass the after of a message to it.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      paneIds: Type.Optional(
        Type.Array(PaneId, {
          maxItems: MOST_PANES,
          description: 'Default: the panes of after, or else every pane with an agent.',
        }),
      ),
      after: Type.Optional(Type.Union([After, Afters])),
      ...SHARED_INPUT,
    }),
    output: WaitResult,
    deadlineMs,
    async run({ paneIds = [], after = [], pattern: source, timeoutMs }, context) {
      const pattern = source === undefined ? undefined : new Pattern(source, context)
      const afterOf = new Map([after].flat().map((each) => [receipts.find(each).paneId, each]))
      const named = [...new Set([...paneIds, ...afterOf.keys()])]
      if (paneIds.length > 0 && named.length > new Set(paneIds).size) throw wrongPane()
      // A question that nobody answers must not end every wait of a caller who cannot leave it out.
      const settlesFor = named.length > 0 ? (['blocked'] as const) : []
      const waits = (named.length > 0 ? named : await agentPanes(terminals, context)).map(
        (paneId) => {
          const options = { receipts, after: afterOf.get(paneId), pattern, settlesFor }
          return new Wait(terminals.find(paneId, context), { ...options, mask: context.mask })
        },
      )
      return firstToEnd(waits, timeoutMs, context.signal)
    },
  })
}

async function agentPanes(terminals: Terminals, context: ToolContext): Promise<string[]> {
  const { panes } = await terminals.list(undefined, context)
  const paneIds = panes.filter(({ pane }) => pane.agent).map(({ pane }) => pane.paneId)
  if (paneIds.length > 0) return paneIds
  const problem = `No pane on ${context.computers.map(({ name }) => name).join(' or ')} has an agent in it.`
  throw new GangwayError('NOT_FOUND', problem, 'Call list_panes to see what is open.')
}

function wrongPane(): GangwayError {
  const problem = 'after belongs to a message that went to another pane.'
  return new GangwayError('INVALID_ARGUMENTS', problem, 'Pass it with that pane’s id.')
}

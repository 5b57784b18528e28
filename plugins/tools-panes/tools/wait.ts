import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { AgentName, findSeat, PaneId, TARGET_FIELDS, type Target } from '../target.js'
import { Terminal, type Terminals } from '../terminals.js'
import type { Receipts } from '../typing/receipts.js'
import { OutsideWait } from '../waits/outside.js'
import { Pattern } from '../waits/pattern.js'
import { firstToEnd, Wait, WaitResult, type WaitOptions } from '../waits/wait.js'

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
      'Waits until a coding agent finishes, blocks on a question or exits, or its pane prints ' +
      'pattern, and returns the screen. After send_message, pass its after, so that the wait is for ' +
      'that message’s answer. A timeout ends only the wait.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({ ...TARGET_FIELDS, after: Type.Optional(After), ...SHARED_INPUT }),
    output: WaitResult,
    deadlineMs,
    async run({ after, pattern: source, timeoutMs, ...target }, context) {
      const sentTo = after === undefined ? [] : [receipts.find(after).paneId]
      const paneId = await paneToWaitOn(terminals, target, sentTo, context)
      if (sentTo.some((each) => each !== paneId)) throw wrongPane()
      const pattern = source === undefined ? undefined : new Pattern(source, context)
      const settlesFor = pattern ? (['blocked'] as const) : (['blocked', 'idle', 'none'] as const)
      const wait = waitOn(terminals, paneId, { receipts, after, pattern, settlesFor }, context)
      if (pattern && wait instanceof OutsideWait) {
        const problem = 'That agent has no pane, so there is no screen for pattern to match.'
        throw new GangwayError('INVALID_ARGUMENTS', problem, 'Leave pattern out.')
      }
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
      agents: Type.Optional(
        Type.Array(AgentName, { maxItems: MOST_PANES, description: 'Names or ids.' }),
      ),
      paneIds: Type.Optional(
        Type.Array(PaneId, {
          maxItems: MOST_PANES,
          description: 'Default: the panes of after, or else every coding agent.',
        }),
      ),
      after: Type.Optional(Type.Union([After, Afters])),
      ...SHARED_INPUT,
    }),
    output: WaitResult,
    deadlineMs,
    async run(
      { agents = [], paneIds: given = [], after = [], pattern: source, timeoutMs },
      context,
    ) {
      const pattern = source === undefined ? undefined : new Pattern(source, context)
      const afterOf = new Map([after].flat().map((each) => [receipts.find(each).paneId, each]))
      const ofAgents = agents.map((agent) =>
        paneToWaitOn(terminals, { agent }, [...afterOf.keys()], context),
      )
      const paneIds = [...given, ...(await Promise.all(ofAgents))]
      const named = [...new Set([...paneIds, ...afterOf.keys()])]
      if (paneIds.length > 0 && named.length > new Set(paneIds).size) throw wrongPane()
      // A question that nobody answers must not end every wait of a caller who cannot leave it out.
      const settlesFor = named.length > 0 ? (['blocked'] as const) : []
      const waits = (named.length > 0 ? named : await agentPanes(terminals, context)).map(
        (paneId) => {
          const options = { receipts, after: afterOf.get(paneId), pattern, settlesFor }
          return waitOn(terminals, paneId, options, context)
        },
      )
      return firstToEnd(waits, timeoutMs, context.signal)
    },
  })
}

function waitOn(
  terminals: Terminals,
  address: string,
  options: Omit<WaitOptions, 'viewer'>,
  viewer: ToolContext,
) {
  const seat = terminals.seatAt(address, viewer)
  return seat instanceof Terminal
    ? new Wait(seat, { ...options, viewer })
    : new OutsideWait(seat, { ...options, viewer })
}

/** An agent that took a message and has exited since is no mistake. `sentTo` are the panes of `after`. */
async function paneToWaitOn(
  terminals: Terminals,
  target: Target,
  sentTo: string[],
  context: ToolContext,
): Promise<string> {
  if ((target.agent ?? target.paneId) === undefined && sentTo[0] !== undefined) return sentTo[0]
  try {
    return (await findSeat(terminals, target, context, { exact: false })).address
  } catch (error) {
    const isGone = error instanceof GangwayError && ['NO_AGENT', 'NOT_FOUND'].includes(error.code)
    const left = sentTo.find(
      (address) => (terminals.seatAt(address, context).agent()?.state ?? 'ended') === 'ended',
    )
    if (isGone && left !== undefined) return left
    throw error
  }
}

async function agentPanes(terminals: Terminals, context: ToolContext): Promise<string[]> {
  const { panes } = await terminals.list(undefined, context)
  const paneIds = panes.filter(({ pane }) => pane.agent).map(({ pane }) => pane.paneId)
  const outside = terminals
    .outside(context)
    .flatMap((each) => terminals.seatOf(each)?.address ?? [])
  if (paneIds.length + outside.length > 0) return [...paneIds, ...outside]
  const problem = `No pane on ${context.computers.map(({ name }) => name).join(' or ')} has an agent in it.`
  throw new GangwayError('NOT_FOUND', problem, 'Call list_panes to see what is open.')
}

function wrongPane(): GangwayError {
  const problem = 'after belongs to a message that went to another pane.'
  return new GangwayError('INVALID_ARGUMENTS', problem, 'Pass it with that pane’s id.')
}

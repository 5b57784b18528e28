import { defineTool, GangwayError, Type, type Computer, type ToolContext } from 'gangway-mcp/plugin'
import type { Receipt, Receipts } from '../messages/receipts.js'
import type { Terminals } from '../terminals.js'
import { Pattern } from '../waits/pattern.js'
import { firstToEnd, WaitResult, Watch, type WatchGroup } from '../waits/wait.js'
import { PaneId } from './fields.js'

const MOST_PANES = 200
/** Time for the last look, if tmux is slow to answer it. */
const GRACE_MS = 30_000

const After = Type.String({ maxLength: 200 })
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
      const receipt = after === undefined ? undefined : receipts.find(after)
      if (receipt && receipt.paneId !== paneId) throw wrongPane()
      const pattern = source === undefined ? undefined : new Pattern(source)
      const settlesFor = pattern ? (['blocked'] as const) : (['blocked', 'idle', 'none'] as const)
      const watch = new Watch(paneId, { receipt, pattern, settlesFor })
      return firstToEnd(groups([watch], terminals, context), timeoutMs, context.signal)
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
    input: Type.Object({
      paneIds: Type.Optional(
        Type.Array(PaneId, {
          maxItems: MOST_PANES,
          description: 'Default: the panes of after, or else every pane with an agent.',
        }),
      ),
      after: Type.Optional(Type.Union([After, Type.Array(After, { maxItems: MOST_PANES })])),
      ...SHARED_INPUT,
    }),
    output: WaitResult,
    deadlineMs,
    async run({ paneIds = [], after = [], pattern: source, timeoutMs }, context) {
      const pattern = source === undefined ? undefined : new Pattern(source)
      const receiptOf = new Map<string, Receipt>()
      for (const receipt of [after].flat().map((each) => receipts.find(each))) {
        if (paneIds.length > 0 && !paneIds.includes(receipt.paneId)) throw wrongPane()
        receiptOf.set(receipt.paneId, receipt)
      }
      const named = [...new Set([...paneIds, ...receiptOf.keys()])]
      // A question that nobody answers must not end every wait of a caller who cannot leave it out.
      const settlesFor = named.length > 0 ? (['blocked'] as const) : []
      const watches = (named.length > 0 ? named : await agentPanes(terminals, context)).map(
        (paneId) => new Watch(paneId, { receipt: receiptOf.get(paneId), pattern, settlesFor }),
      )
      return firstToEnd(groups(watches, terminals, context), timeoutMs, context.signal)
    },
  })
}

async function agentPanes(terminals: Terminals, context: ToolContext): Promise<string[]> {
  const { observer, panes } = await terminals.inTab(undefined, context)
  const snapshots = await observer.look([...panes.keys()])
  const paneIds = snapshots.filter(({ running }) => running).map(({ pane }) => pane.paneId)
  if (paneIds.length > 0) return paneIds
  const problem = `No pane on ${context.computer.name} has an agent in it.`
  throw new GangwayError('NOT_FOUND', problem, 'Call list_panes to see what is open.')
}

function groups(watches: Watch[], terminals: Terminals, context: ToolContext): WatchGroup[] {
  const byComputer = new Map<Computer, Watch[]>()
  for (const watch of watches) {
    const computer = terminals.computerOf(watch.paneId, context)
    byComputer.set(computer, [...(byComputer.get(computer) ?? []), watch])
  }
  return [...byComputer].map(([computer, its]) => ({
    observer: terminals.observer(computer),
    watches: its,
  }))
}

function wrongPane(): GangwayError {
  const problem = 'after belongs to a message that went to another pane.'
  return new GangwayError('INVALID_ARGUMENTS', problem, 'Pass it with that pane’s id.')
}

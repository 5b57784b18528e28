import { defineTool, Type } from 'gangway-mcp/plugin'
import type { Snapshot } from '../protocol.js'
import { maskLines } from '../screen/masked.js'
import { findTerminal, TARGET_FIELDS } from '../target.js'
import { noSuchPane, type Terminals } from '../terminals.js'
import { firstThatFit, lastThatFit, STATE_FIELDS, stateOf } from './fields.js'
import type { LineNumbers } from './line-numbers.js'

/** How far back a pane can be read and searched. tmux keeps 2,000 rows unless told otherwise. */
export const HISTORY_ROWS = 10_000

/** The number of a snapshot's first line. It must have been taken with `HISTORY_ROWS`. */
export function firstLineOf(snapshot: Snapshot, numbers: LineNumbers): number {
  const extent = { screenLines: snapshot.rows.length, liveLines: liveLines(snapshot) }
  return numbers.first(snapshot.paneId, snapshot.lines, extent)
}

export function readPane(terminals: Terminals, numbers: LineNumbers) {
  return defineTool({
    name: 'read_pane',
    title: 'Read a pane',
    description:
      'Reads a pane as plain text: its last lines, or those from sinceLine on. Pass nextLine as ' +
      'sinceLine to get what follows. A full-screen agent has no history, only its screen.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      ...TARGET_FIELDS,
      lines: Type.Integer({ minimum: 1, maximum: HISTORY_ROWS, default: 200 }),
      sinceLine: Type.Optional(Type.Integer({ minimum: 0 })),
    }),
    output: Type.Object({
      text: Type.String(),
      ...STATE_FIELDS,
      firstLine: Type.Integer({ description: 'The number of the first line of text.' }),
      nextLine: Type.Integer(),
      linesAbove: Type.Integer({ description: 'How many earlier lines can still be read.' }),
      linesBelow: Type.Integer(),
      note: Type.Optional(Type.String()),
    }),
    async run({ agent, paneId, ...range }, context) {
      const terminal = await findTerminal(terminals, { agent, paneId }, context)
      const pane = await terminal.status()
      const snapshot = await terminal.look({ historyRows: HISTORY_ROWS })
      if (!pane || !snapshot) throw noSuchPane(terminal.paneId)
      const state = context.mask(stateOf(pane, terminal.agent(context)))
      const shown = { ...snapshot, lines: maskLines(snapshot.lines, context.mask) }
      return { ...excerpt(shown, firstLineOf(snapshot, numbers), range, state), ...state }
    },
  })
}

/** How many of a snapshot's last lines the program is likely to draw over. */
function liveLines({ isFullScreen, reading, rows }: Snapshot): number {
  if (isFullScreen) return rows.length
  // The line above the composer is its border, or blank.
  return reading.composer ? rows.length - Math.max(0, reading.composer.start - 1) : 0
}

function excerpt(
  snapshot: Snapshot,
  oldest: number,
  range: { lines: number; sinceLine?: number },
  beside: object,
) {
  const { lines: all } = snapshot
  const { lines: count, sinceLine } = range
  const from = Math.max(0, (sinceLine ?? 0) - oldest)
  const isPastEnd = from > all.length
  const wantsLast = sinceLine === undefined || isPastEnd
  const lines = wantsLast
    ? lastThatFit(all.slice(-count), beside)
    : firstThatFit(all.slice(from, from + count), beside)
  const start = wantsLast ? all.length - lines.length : from
  const end = start + lines.length
  // What the program will draw over has to be read again next time.
  const next = end < all.length ? end : Math.max(0, end - liveLines(snapshot))

  let note: string | undefined
  if (isPastEnd) note = 'The pane has no such line, so these are its last lines.'
  else if (sinceLine && sinceLine < oldest) {
    note = `The lines before ${oldest} are gone: the pane was cleared, or its history is full.`
  }
  return {
    text: lines.join('\n'),
    firstLine: oldest + start,
    nextLine: oldest + next,
    linesAbove: start,
    linesBelow: all.length - end,
    note,
  }
}

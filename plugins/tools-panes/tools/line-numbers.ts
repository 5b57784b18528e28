const ANCHOR_LINES = 12
const PANES_REMEMBERED = 1000

interface Numbering {
  first: number
  count: number
  /** Some lines that should not change any more, and the index at which they were. */
  anchor: string[]
  anchorAt: number
}

/**
 * Keeps a line's number the same from one read to the next. tmux counts from the oldest line that it
 * still holds, so once a pane's history is full, a reader who trusted that would miss lines.
 */
export class LineNumbers {
  readonly #panes = new Map<string, Numbering>()

  /**
   * The number of `lines[0]`. The last `screenLines` may still be on the screen, and the program is
   * expected to draw over the last `liveLines`.
   */
  first(
    paneId: string,
    lines: readonly string[],
    { screenLines, liveLines }: { screenLines: number; liveLines: number },
  ): number {
    const known = this.#panes.get(paneId)
    const first = known ? known.first + linesDropped(known, lines) : 1

    const settled = Math.max(0, lines.length - Math.max(liveLines, 1))
    const end = Math.min(settled, Math.max(lines.length - screenLines, ANCHOR_LINES))
    const anchorAt = Math.max(0, end - ANCHOR_LINES)
    // A copy, since a slice of a string would keep the whole capture in memory.
    const anchor = structuredClone(lines.slice(anchorAt, end))
    this.#panes.delete(paneId)
    this.#panes.set(paneId, { first, count: lines.length, anchor, anchorAt })
    const [oldest] = this.#panes.keys()
    if (oldest !== undefined && this.#panes.size > PANES_REMEMBERED) this.#panes.delete(oldest)
    return first
  }
}

function linesDropped({ anchor, anchorAt, count }: Numbering, lines: readonly string[]): number {
  for (let at = anchorAt; at >= 0; at--) {
    if (anchor.every((line, index) => lines[at + index] === line)) return anchorAt - at
  }
  // Nothing known is left. Skipping a number shows even a reader who was up to date that there is a gap.
  return count + 1
}

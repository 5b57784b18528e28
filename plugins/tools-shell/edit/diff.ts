import { structuredPatch } from 'diff'
import type { Change } from './apply.js'
import { countNewlines, lineEnd, lineStart } from './lines.js'

const CONTEXT_LINES = 3
/** In a minified file, three lines may be all of it. */
const CONTEXT_BYTES = 1000
const MAX_COMPARED_BYTES = 200_000
const MAX_CHANGED_LINES = 400
const MAX_DIFF_CHARS = 8000
const CUT = '[The diff is cut here. All edits were made.]\n'

/** The hunks of a unified diff. Only the surroundings of the changes are decoded and compared. */
export function diffOf(before: Buffer, after: Buffer, changes: readonly Change[]): string {
  let diff = ''
  let [shift, counted, oldLines, newLines] = [0, 0, 0, 0]
  for (const { start, end, growth } of regionsAround(after, changes)) {
    if (Math.max(end - start, end - start - growth) > MAX_COMPARED_BYTES) return diff + CUT
    const skipped = countNewlines(after, counted, start)
    const [oldStart, oldEnd] = [start - shift, end - shift - growth]
    const texts = [
      before.toString('utf8', oldStart, oldEnd),
      after.toString('utf8', start, end),
    ] as const
    const options = { context: CONTEXT_LINES, maxEditLength: MAX_CHANGED_LINES }
    const patch = structuredPatch('', '', ...texts, '', '', options)
    if (!patch) return diff + CUT

    for (const hunk of patch.hunks) {
      const from = range(oldLines + skipped + hunk.oldStart, hunk.oldLines)
      const to = range(newLines + skipped + hunk.newStart, hunk.newLines)
      // A region that stops inside a long line only seems to lack its last newline.
      const lines = hunk.lines.filter((line) => end === after.length || !line.startsWith('\\'))
      for (const line of [`@@ -${from} +${to} @@`, ...lines]) {
        if (diff.length + line.length > MAX_DIFF_CHARS) return diff + CUT
        diff += `${line}\n`
      }
    }
    oldLines += skipped + countNewlines(before, oldStart, oldEnd)
    newLines += skipped + countNewlines(after, start, end)
    shift += growth
    counted = end
  }
  return diff
}

/** An empty range is numbered by the line before it. */
const range = (first: number, count: number) => `${count === 0 ? first - 1 : first},${count}`

/** The changes with their context, joined where they meet. A region stops growing once it is too large to compare. */
function* regionsAround(content: Buffer, changes: readonly Change[]): Generator<Change> {
  let region: Change | undefined
  for (const change of changes) {
    const offset = Math.max(0, change.start - CONTEXT_BYTES)
    const near = content.subarray(offset, change.end + CONTEXT_BYTES)
    const start = offset + lineStart(near, change.start - offset, CONTEXT_LINES)
    const end = offset + lineEnd(near, change.end - offset, CONTEXT_LINES)
    if (region && start <= region.end && region.end - region.start <= MAX_COMPARED_BYTES) {
      region = { start: region.start, end, growth: region.growth + change.growth }
      continue
    }
    if (region) yield region
    region = { start, end, growth: change.growth }
  }
  if (region) yield region
}

import { BORDER, namesChoosingKey, TRANSCRIPT_ITEM } from './dialog.js'
import type { Row } from './rows.js'
import type { Agent } from './rules.js'
import { OPENING } from './text.js'

/** How agents show a long paste. */
export const FOLDED_PASTE = /\[Pasted\b[^\]]*\]/
/** The foot of a composer that has only a bar at its left. */
const BAR_FOOT = /^ *╹/
const OPTION = /^(\d+[.)]|\[.\]) /
const MARKED_OPTION = /^ +[❯›] \d+\. /

/** The place where one types to an agent. */
export interface Composer {
  /** Its first row, and the row after its last. */
  start: number
  end: number
  /** What has been typed and not yet sent. */
  draft: string
}

/** The live composer. Old messages and a menu's marked option begin with the same glyph. */
export function findComposer(
  rows: readonly Row[],
  cursorRow: number | undefined,
  { prompt, placeholder }: Agent,
): Composer | undefined {
  const texts = rows.map(({ text }) => text)
  const place = prompt && locate(texts, cursorRow, prompt)
  if (!place) return undefined
  const { start, end, isBoxed } = place
  const lines = rows.slice(start, end).map(({ text, solid }, index) => {
    const [opening = ''] = (index === 0 ? prompt : /^ *[│┃]/).exec(text) ?? []
    const typed = (FOLDED_PASTE.test(text) ? text : solid).slice(opening.length, text.length)
    return typed.replace(/│$/, '').trim()
  })
  const typed = lines.join('\n').trim()
  const draft = placeholder?.test(typed) ? '' : typed

  const hasCursor = cursorRow !== undefined && cursorRow >= start && cursorRow < end
  const below = texts.slice(end, texts.findLastIndex(Boolean) + 1)
  // Only the last paragraph is sure to be a footer. The rest may be a draft, which can say anything.
  if (namesChoosingKey(below.slice(below.lastIndexOf('') + 1))) return undefined
  if (isBoxed || hasCursor) return { start, end, draft }
  if (below.some((text) => TRANSCRIPT_ITEM.test(text) || MARKED_OPTION.test(text))) return undefined
  if (!draft.startsWith(OPENING) && isMarkedOption(texts, start, draft)) return undefined
  return { start, end, draft }
}

function locate(texts: readonly string[], cursorRow: number | undefined, prompt: RegExp) {
  // Its messages and dialogs have such a bar too, and no foot.
  if (prompt.test('┃')) return locateBarred(texts, prompt)
  const borders = texts.flatMap((text, index) => (BORDER.test(text) ? [index] : []))
  const [top = -1, bottom = -1] = borders.length < 2 ? [-1, ...borders] : borders.slice(-2)
  const last = texts.findLastIndex((text) => prompt.test(text))
  if (last < 0) return undefined
  if (last < bottom) {
    // Any other prompt above a border is an old message, over a dialog or the agent's shell mode.
    const isBoxed = top >= 0 && prompt.test(texts[top + 1] ?? '')
    return isBoxed ? { start: top + 1, end: bottom, isBoxed } : undefined
  }
  // With no box, only the cursor tells the later lines of a draft from a footer.
  const below = texts.slice(last + 1, (cursorRow ?? 0) + 1)
  const continues = below.every((text) => text.startsWith('  '))
  return { start: last, end: last + 1 + (continues ? below.length : 0), isBoxed: false }
}

/** Its last row names the model, and is no part of the draft. */
function locateBarred(texts: readonly string[], prompt: RegExp) {
  const foot = texts.findLastIndex((text) => BAR_FOOT.test(text))
  if (foot < 2 || texts.slice(foot).some((text) => prompt.test(text))) return undefined
  const start = texts.slice(0, foot).findLastIndex((text) => !prompt.test(text)) + 1
  return { start, end: foot - 1, isBoxed: true }
}

/** Whether the text after a menu's kind of marker is numbered, or lines up with its neighbours. */
function isMarkedOption(texts: readonly string[], row: number, draft: string): boolean {
  const column = /^ *[❯›] +/.exec(texts[row] ?? '')?.[0].length
  if (!draft || column === undefined) return false
  const isAligned = (text = '') => text.search(/\S/) === column
  return OPTION.test(draft) || isAligned(texts[row - 1]) || isAligned(texts[row + 1])
}

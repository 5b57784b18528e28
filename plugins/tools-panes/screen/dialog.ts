// Reads the dialog that stands in the composer's place: where it starts, what it asks and offers.
import { findMenu, type Line, type Menu, type MenuItem } from './menu.js'
import type { Row } from './rows.js'
import type { Agent } from './rules.js'
import { digest, shorten } from './text.js'

export const BORDER = /^ {0,2}[╭╰┌└]?[─━▀▄▔]{3}/
/** The first line of a message or a step in the conversation, which agents start with a bullet. */
export const TRANSCRIPT_ITEM = /^([●⏺•✻■✔✗∷ℹ✕]| ?✦) /
const USER_ITEM = /^ ?[❯›>] /
const CHOOSING_KEY =
  /(\benter|\bspace|↵)(:| to | )(select|choose|confirm|continue|submit|save|toggle|rewind)\b/i
const KEY_HINT = /\b(enter|esc|tab|space|ctrl\+\w)(:| to )|↑\/?↓|←[/ ]→/i
/** Options that are a field to type in, and those that may be given a remark. */
export const TEXT_FIELD = /^(Type (something|your)|Enter a custom)/
const OTHER_ANSWER = new RegExp(`${TEXT_FIELD.source}|^None of the above`)
const TAKES_REMARK = /in notes \(tab\)/
/**
 * How agents say that they have left out part of a long command or change. The words get shorter in a
 * narrow pane, so a count after an ellipsis or an arrow is enough.
 */
const OMISSION =
  /(^|[[ ])(…|\.\.\.|[↑↓]) (\p{L}+ )?\d|… \+\d|\d+ (lines? hidden|more lines?)|\bctrl[-+]\w to (expand|show)/imu
const EXPANDS = /\bctrl\+\w:expand/i
/** The options with which agents give and refuse a permission. */
const ALLOWS = /^(Yes|Allow|Always allow|Approve)\b/
const REFUSES = /^(No|Never|Reject|Deny|Cancel|Stop|Tell \w+ what)\b/
const COUNTDOWN = /\bin (\d+m ?)?\d+s\b/g
const FOOTER_LINES = 4
const MOST_LINES_BELOW = 8
const FALLBACK_LINES = 20
const TEXT_CHARS = 3000
const ITEM_CHARS = 300
const MOST_ITEMS = 20
const CONTEXT_LETTERS = 200

export interface Item extends MenuItem {
  takesText: boolean
  refuses?: boolean
}

export interface Dialog {
  /** What it asks, and the same with its options as they are shown. */
  asks: string
  text: string
  /** Part of it is off the screen, or too long to give. */
  isCut: boolean
  /** That part is of what it is about, and not only of its options. */
  hidesPart: boolean
  asksPermission: boolean
  items: Item[]
  /** The index of the item that Enter would choose, if the screen shows that. */
  focus: number | undefined
  isHorizontal: boolean
  /** Its list has more items than it shows at once. */
  scrolls: boolean
  /** The lines below its options, which name its keys. */
  footer: string
  /** A digest of what it asks. It stays the same while the focus moves or the pane is resized. */
  subject: string
  /** A digest of what stands above it, which tells a dialog from the same one asked again. */
  context: string
}

/** Whether a footer says that Enter or the space bar makes a choice. */
export function namesChoosingKey(texts: readonly string[]): boolean {
  const last = texts.map(unframed).filter(Boolean).slice(-FOOTER_LINES)
  return CHOOSING_KEY.test(last.join(' '))
}

/**
 * Reads the bottom of a screen that has no composer. `offersChoice` is false if nothing there has the
 * shape of a dialog. The result then serves an agent that is known to be blocked by other means.
 * `firstRow` is where the dialog starts, if that is known.
 */
export function readDialog(
  rows: readonly Row[],
  width: number,
  { askedOnce, leaving, hint }: Agent['dialogs'],
  firstRow?: number,
): { dialog: Dialog; offersChoice: boolean } {
  const frame = findFrame(rows.map(({ text }) => text))
  const lines = rows.map((row, index) => (frame ? insideFrame(row, index >= frame.top) : row))
  const texts = lines.map(({ text }) => text)
  const hasFooter = namesChoosingKey(texts)
  const found = findMenu(lines, width)
  const isLeaving = found && texts.slice(found.end).some((text) => leaving?.test(text))
  const menu = found && !isLeaving && isLive(found, texts, hasFooter) ? found : undefined

  const bodyEnd = menu?.start ?? footerStart(texts)
  const known = firstRow === undefined ? frame : { top: firstRow, isCut: false }
  const { top, isCut } = known ?? findTop(texts, bodyEnd)
  const body = texts.slice(top, bodyEnd).filter((text) => !hint?.test(text))
  const footer = tidy(texts.slice(menu?.end ?? bodyEnd))
  const { asks, items, focus } = menu ? withMenu(body, menu) : withoutMenu(body, footer)
  const whole = menu ? tidy([...body, ...texts.slice(menu.start, menu.end)]) : asks
  const scrolls = texts.slice(top).some((text) => /^[▲▼]$/.test(text.trim()))
  const above = askedOnce?.test(asks) ? [] : rows.slice(0, top).map(({ text }) => text)
  const hidesPart = isCut || asks.length > TEXT_CHARS || OMISSION.test(asks) || EXPANDS.test(footer)
  const isLabelled = (pattern: RegExp) => items.some(({ label }) => pattern.test(label))
  const dialog = {
    asks: keepBothEnds(asks),
    text: keepBothEnds(whole),
    isCut:
      hidesPart ||
      scrolls ||
      whole.length > TEXT_CHARS ||
      items.length > MOST_ITEMS ||
      OMISSION.test(whole),
    hidesPart,
    // A question of the model's own may offer a yes too, but also has a field for any other answer.
    asksPermission: isLabelled(ALLOWS) && !isLabelled(OTHER_ANSWER),
    items: items.slice(0, MOST_ITEMS),
    focus,
    isHorizontal: menu?.isHorizontal ?? false,
    scrolls,
    footer: shorten(footer, TEXT_CHARS),
    // A row of tabs ticks off each question as it is answered.
    subject: digest(asks.replace(COUNTDOWN, '').replace(/[\s✔✓□☐☒]/g, '')),
    // Timers and counters above a dialog keep running.
    context: digest(
      above
        .join(' ')
        .replace(/\S*\d\S*|\P{L}/gu, '')
        .slice(-CONTEXT_LETTERS),
    ),
  }
  return { dialog, offersChoice: menu !== undefined || hasFooter }
}

/** The box, or the bar at the left, that encloses the last thing on the screen. */
function findFrame(texts: readonly string[]): { top: number; isCut: boolean } | undefined {
  const isSide = (text = '') => /^ {0,2}(┃|│.*│$)/.test(text)
  const bottom = texts.findLastIndex(isSide)
  const below = texts.slice(bottom + 1).filter((text) => unframed(text))
  const isClosed = texts[bottom]?.includes('┃') || /^ *[╰└].*[╯┘]$/.test(texts[bottom + 1] ?? '')
  const isLast = below.length <= 2 && !below.some((text) => /^ *([❯›>]|\d+\.) /.test(text))
  if (bottom < 0 || !isClosed || !isLast) return undefined
  let top = bottom
  while (isSide(texts[top - 1])) top--
  return { top, isCut: top === 0 }
}

function insideFrame({ text, tones }: Row, isInside: boolean): Line {
  if (!isInside || /^[\s│╭╮╰╯─]*$/.test(text)) return { text: '', tones }
  return { text: text.replace(/^( *)[│┃]/, '$1 ').replace(/ *│?$/, ''), tones }
}

/** A list that the conversation has moved on from, or that only counts things up, is no menu. */
function isLive(menu: Menu, texts: readonly string[], hasFooter: boolean): boolean {
  const below = texts.slice(menu.end).filter(Boolean)
  if (below.length > MOST_LINES_BELOW || below.some((text) => TRANSCRIPT_ITEM.test(text)))
    return false
  const isRuledOff = below.some((text) => BORDER.test(text))
  if (menu.focus !== undefined) return hasFooter || !isRuledOff
  const heading = texts.slice(0, menu.start).findLast(Boolean) ?? ''
  const isAsked = heading.endsWith('?') && !TRANSCRIPT_ITEM.test(heading)
  const hasBoxes = /\([●○]\)/.test(texts[menu.start] ?? '')
  return !isRuledOff && (hasFooter || hasBoxes || (isAsked && below.length <= FOOTER_LINES))
}

function footerStart(texts: readonly string[]): number {
  const end = texts.findLastIndex(Boolean) + 1
  const paragraph = Math.max(texts.lastIndexOf('', end - 1) + 1, end - FOOTER_LINES)
  const hint = texts.slice(paragraph, end).findIndex((text) => KEY_HINT.test(text))
  return hint < 0 ? end : paragraph + hint
}

/** Where a dialog without a frame starts: under a rule, or else after a gap below the conversation. */
function findTop(texts: readonly string[], end: number): { top: number; isCut: boolean } {
  const above = texts.slice(0, end)
  const said = above.findLastIndex((text) => TRANSCRIPT_ITEM.test(text) || USER_ITEM.test(text))
  const rule = above.findLastIndex((text) => /^[─━▔]{3}/.test(text))
  if (rule > said) return { top: rule + 1, isCut: false }
  // The first gap counts, for a command in the dialog may have gaps of its own.
  const afterGap = above.findIndex(
    (text, row) => row > said && /^ {0,2}\S/.test(text) && !above[row - 1] && !above[row - 2],
  )
  if (afterGap >= 0) return { top: afterGap, isCut: afterGap === 0 }
  const afterSaid = said < 0 ? -1 : above.indexOf('', said)
  if (afterSaid >= 0) return { top: afterSaid, isCut: false }
  return { top: Math.max(said, end - FALLBACK_LINES, 0), isCut: said < 0 }
}

function withMenu(body: readonly string[], { items, focus }: Menu) {
  const described = items.map((item) => ({
    ...item,
    label: shorten(item.label, ITEM_CHARS),
    detail: shorten(item.detail, ITEM_CHARS),
    takesText: TEXT_FIELD.test(item.label) || TAKES_REMARK.test(item.detail),
    refuses: REFUSES.test(item.label) || undefined,
  }))
  return { asks: tidy(body), items: described, focus }
}

/** A field to type in, or else a summary that Enter confirms, is offered as the one option. */
function withoutMenu(body: readonly string[], footer: string) {
  const field = body.findLastIndex((text) => /^ {2,}[>❯›]( |$)/.test(text))
  const verb = /\benter(?::| to | )(confirm|continue|submit|save)\b/i.exec(footer)?.[1]
  if (!verb) return { asks: tidy([...body, footer]), items: [], focus: undefined }
  const asks = tidy(field < 0 ? body : body.slice(0, field)) || footer
  const takesText = field >= 0
  const label = takesText ? 'Type your answer' : verb.charAt(0).toUpperCase() + verb.slice(1)
  return { asks, items: [{ label, detail: '', isButton: false, takesText }], focus: 0 }
}

/** The lines that say something, without frames, rules and padding. */
function tidy(texts: readonly string[]): string {
  return texts.map(unframed).filter(Boolean).join('\n')
}

export function unframed(text: string): string {
  if (/^[\s│┃╭╮╰╯┌┐└┘─━╌▔▀▄▲▼]*$/.test(text)) return ''
  return text.replace(/[│┃\s]+/g, ' ').trim()
}

/** A dialog says at its start what it is about, and asks at its end. */
function keepBothEnds(text: string): string {
  if (text.length <= TEXT_CHARS) return text
  const end = text.slice(-TEXT_CHARS / 3).replace(/^\p{Surrogate}/u, '')
  return `${shorten(text, TEXT_CHARS - end.length - 1)}\n${end}`
}

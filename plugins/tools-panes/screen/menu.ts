// Finds a list of options by its shape, since the words change with every version of every agent.

/** A row with spaces in place of the dialog's frame, so that its columns still line up. */
export interface Line {
  text: string
  tones: string
}

export interface MenuItem {
  label: string
  detail: string
  /** The digit or letter that is printed before it. */
  number?: string
  /** Only where several may be chosen. */
  isTicked?: boolean
  /** It is no option, but the button that ends a choice of several. */
  isButton: boolean
}

export interface Menu {
  /** Its first line, and the line after its last. */
  start: number
  end: number
  items: MenuItem[]
  /** The index of the item that Enter would choose. */
  focus: number | undefined
  isHorizontal: boolean
}

const MARKER = /(?<marker>[❯›▶→] +|(?<= )● +|> +(?=\d+[.)] ))?/.source
const NUMBER = /(?:(?<number>\d{1,2}(?=[.)] )|\w(?= (?:\([●○]\)|\[.\]) ))[.)]? +)?/.source
const BOX = /(?:(?<box>\[[ x✔✓]\]|\([●○]\)|·) +)?/.source
const ITEM = new RegExp(`^ *${MARKER}${NUMBER}${BOX}(?=\\S)`, 'd')
const BUTTON = /^(Next|Submit|Done)$/
const BUTTON_LABEL = /^\p{Lu}\p{Ll}+( \p{L}+){0,2}$/u
const RULE = /^ *[─━╌]{3,}$/
const GAP = / {2,}/
/** The key that some agents print after a label. */
const SHORTCUT = / \((\p{Ll}|esc|(shift\+)?tab)\)$/u
/** A dialog's margins keep its text from reaching the last few columns. */
const MARGIN = 8

/** A line, taken apart as if it began an item. */
interface Parts {
  row: number
  marker?: string
  number?: string
  box?: string
  /** The column after its number, and that of its label. */
  numberEnd: number
  column: number
  rest: string
  tone: string | undefined
  length: number
}

/** The lowest menu on the screen. */
export function findMenu(lines: readonly Line[], width: number): Menu | undefined {
  const parts = lines.map(takeApart)
  const [numbered, plain] = [numberedMenu(parts, width), plainMenu(parts, width)]
  const buttons = lines.map(buttonMenu).findLast(Boolean)
  const lower = (one?: Menu, other?: Menu) =>
    other && (!one || other.start >= one.end) ? other : one
  return lower(lower(numbered, plain), buttons)
}

/** Short labels side by side, of which only a highlight shows the focus. The names of keys may follow. */
function buttonMenu({ text, tones }: Line, row: number): Menu | undefined {
  const cells = [...text.matchAll(/\S+( \S+)*/g)]
  const end = cells.findIndex(([label]) => !BUTTON_LABEL.test(label))
  const labels = cells.slice(0, end < 0 ? undefined : end)
  const lit = labels.filter(({ index }) => tones[index] === 'l')
  if (labels.length < 2 || lit.length !== 1) return undefined
  const items = labels.map(([label]) => ({ label, detail: '', isButton: false }))
  const focus = labels.findIndex((each) => lit.includes(each))
  return { start: row, end: row + 1, items, focus, isHorizontal: true }
}

function takeApart({ text, tones }: Line, row: number): Parts {
  const match = ITEM.exec(text)
  const column = match?.[0].length ?? 0
  const numberEnd = match?.indices?.groups?.number?.[1] ?? 0
  const rest = RULE.test(text) ? '' : text.slice(column)
  return {
    ...match?.groups,
    row,
    numberEnd,
    column,
    rest,
    tone: tones[column],
    length: text.length,
  }
}

function numberedMenu(parts: readonly Parts[], width: number): Menu | undefined {
  const numbered = parts.filter(({ number }) => number)
  const last = numbered.at(-1)
  if (!last) return undefined
  // A numbered list inside an option's detail is indented further than the option with the marker.
  const marked = numbered.findLast(({ marker }) => marker)
  const isUnderMarked = marked && continuation(parts, marked.row, marked.numberEnd) > last.row
  const { numberEnd, row } = isUnderMarked ? marked : last
  const isItem = (each: Parts) => each.number !== undefined && each.numberEnd === numberEnd

  let start = row
  for (const above of parts.slice(0, row).reverse()) {
    if (parts[start]?.number === '1') break
    if (isItem(above)) start = above.row
    else if (above.rest && above.column < numberEnd) break
  }
  const rows = parts.slice(start, continuation(parts, row, numberEnd))
  const hasTicks = rows.some(({ box }) => box?.startsWith('['))
  const isButton = ({ rest, number }: Parts) => hasTicks && !number && BUTTON.test(rest)
  const menu = assemble(rows, (each) => isItem(each) || isButton(each), width)
  return menu.items.length > 1 || menu.focus !== undefined ? menu : undefined
}

/** The row after the last, from `row` on, that is a numbered item or is indented under one. */
function continuation(parts: readonly Parts[], row: number, numberEnd: number): number {
  let end = row + 1
  for (const each of parts.slice(end)) {
    if (!each.rest) continue
    const isItem = each.number !== undefined && each.numberEnd === numberEnd
    const isUnder = each.row === end && each.column >= numberEnd
    if (!isItem && !isUnder) break
    end = each.row + 1
  }
  return end
}

/** Options without numbers are the lines that are aligned with the one that has the marker. */
function plainMenu(parts: readonly Parts[], width: number): Menu | undefined {
  const anchor = parts.findLast(({ marker, box, number }) => (marker ?? box) && !number)
  if (!anchor) return undefined
  const isAligned = (each: Parts | undefined) =>
    each?.column === anchor.column && each.rest !== '' && !each.number
  const isSpaced = !isAligned(parts[anchor.row - 1]) && !isAligned(parts[anchor.row + 1])
  // Blank lines part options only in a menu that is indented past its heading and footer.
  const mayCrossBlanks = isSpaced && anchor.column > 3
  const reach = (step: number) => {
    let row = anchor.row
    for (;;) {
      if (isAligned(parts[row + step])) row += step
      else if (mayCrossBlanks && !parts[row + step]?.rest && isAligned(parts[row + 2 * step])) {
        row += 2 * step
      } else return row
    }
  }
  const rows = parts.slice(reach(-1), reach(1) + 1)
  const isItem = (each: Parts) => {
    if (anchor.box) return each.box !== undefined
    return each === anchor || (each.rest !== '' && each.tone !== 'm' && !wraps(parts, each, width))
  }
  const menu = assemble(rows, isItem, width)
  return menu.items.length > 1 ? menu : horizontalMenu(anchor)
}

function horizontalMenu({ marker, rest, row }: Parts): Menu | undefined {
  const items = rest.split(GAP).map((label) => ({ label, detail: '', isButton: false }))
  if (!marker || items.length < 2) return undefined
  return { start: row, end: row + 1, items, focus: 0, isHorizontal: true }
}

/** Whether a line's first word would not have fitted on the line before. */
function wraps(parts: readonly Parts[], { row, rest }: Parts, width: number): boolean {
  const before = parts.find((each) => each.row === row - 1)
  const [word = ''] = rest.split(' ', 1)
  return before !== undefined && before.rest !== '' && before.length + word.length >= width - MARGIN
}

function assemble(rows: readonly Parts[], isItem: (each: Parts) => boolean, width: number): Menu {
  const firsts = rows.filter(isItem)
  const items = firsts.map((first, index) => {
    const next = firsts[index + 1]?.row ?? Infinity
    const more = rows.filter(({ row, rest }) => rest && row > first.row && row < next)
    return readItem(first, more, (each) => wraps(rows, each, width))
  })
  const only = (test: (each: Parts) => boolean) =>
    firsts.filter(test).length === 1 ? firsts.findIndex(test) : undefined
  const focus =
    only(({ marker }) => marker !== undefined) ??
    only(({ box, tone }) => box !== undefined && tone === 'b') ??
    only(({ box }) => box === '(●)')
  const end = (rows.at(-1)?.row ?? 0) + 1
  return { start: firsts[0]?.row ?? 0, end, items, focus, isHorizontal: false }
}

/** A detail stands in a second column, or under the label. Either of them may be wrapped. */
function readItem(first: Parts, more: Parts[], isWrapped: (each: Parts) => boolean): MenuItem {
  const [start = '', ...beside] = first.rest.split(GAP)
  const [label, detail] = [[start], beside]
  const hasColumns = beside.length > 0
  for (const each of more) {
    const [left = '', ...right] = each.rest.split(GAP)
    const mayBeLabel = each.column <= first.column + 1 && each.tone !== 'm'
    const isLabel = mayBeLabel && (hasColumns || (detail.length === 0 && isWrapped(each)))
    if (isLabel) label.push(left)
    detail.push(...(isLabel ? right : [each.rest]))
  }
  const isTicked = first.box?.startsWith('[') ? first.box !== '[ ]' : undefined
  return {
    label: label.join(' ').replace(SHORTCUT, ''),
    detail: detail.join(' '),
    number: first.number,
    isTicked,
    isButton: !first.number && !first.box && BUTTON.test(start) && first.column > 4,
  }
}

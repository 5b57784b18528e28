/** One row of a screen. */
export interface Row {
  text: string
  /** The same, with spaces for what is dim or italic, as agents draw hints and suggestions. */
  solid: string
  /** A letter for each of the text's: `m` where it is muted (dim or grey), `b` where it is bold, `l` on a vivid background. */
  tones: string
}

interface Style {
  bold: boolean
  dim: boolean
  grey: boolean
  italic: boolean
  inverse: boolean
  lit: boolean
}

const PLAIN: Style = {
  bold: false,
  dim: false,
  grey: false,
  italic: false,
  inverse: false,
  lit: false,
}
const STYLE_CODES: Record<string, Partial<Style>> = {
  '': PLAIN,
  0: PLAIN,
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  27: { inverse: false },
  49: { lit: false },
}
const COLOUR_CODES = new Set(['38', '48', '58'])

/* eslint-disable no-control-regex -- these take a terminal's escape sequences apart */
const STYLE = /\x1b\[([\d;:]*)m/
const LINK_OR_CHARSET = /\x1b\][^\x1b\x07]*(?:\x1b\\|\x07)|[\x0e\x0f]/g
/* eslint-enable no-control-regex */

/** Reads what `capture-pane -e` prints. */
export function parseRows(styled: string): Row[] {
  let style = PLAIN
  const runs: (Style & { text: string })[] = []
  for (const [index, part] of styled.replace(LINK_OR_CHARSET, '').split(STYLE).entries()) {
    if (index % 2 === 1) style = restyle(style, part.split(';'))
    else if (part) runs.push({ ...style, text: part })
  }
  const isFaint = (run: Style | undefined) => run !== undefined && (run.dim || run.italic)
  const fill = (text: string, letter: string) => text.replace(/[^\n]/g, letter)
  const solid = runs.map((run, index) => {
    const next = runs[index + 1]
    // Some agents draw their own cursor, over the first letter of a hint.
    const isCursor = run.inverse && run.text.length === 1 && /^[^\n]/.test(next?.text ?? '')
    return isFaint(run) || (isCursor && isFaint(next)) ? fill(run.text, ' ') : run.text
  })
  const tones = runs.map((run) => fill(run.text, toneOf(run)))
  const toRows = (parts: string[]) => parts.join('').split('\n')
  const [solidRows, toneRows] = [toRows(solid), toRows(tones)]
  return toRows(runs.map((run) => run.text)).map((text, index) => ({
    text: tidy(text),
    solid: solidRows[index] ?? '',
    tones: toneRows[index] ?? '',
  }))
}

function toneOf({ dim, grey, bold, lit }: Style): string {
  if (dim || grey) return 'm'
  if (bold) return 'b'
  return lit ? 'l' : ' '
}

function restyle(style: Style, codes: string[]): Style {
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    if (COLOUR_CODES.has(code)) {
      // The numbers of a colour are not codes themselves.
      const [, ...colour] = codes.splice(0, codes[0] === '5' ? 2 : 4).map(Number)
      if (code === '38') style = { ...style, grey: isGrey(colour) }
      if (code === '48') style = { ...style, lit: isVivid(colour) }
    } else if (/^[39]\d$/.test(code)) style = { ...style, grey: code === '90' }
    else style = { ...style, ...STYLE_CODES[code] }
  }
  return style
}

/** A middling grey, given as a place in the palette of 256, or as red, green and blue. */
function isGrey(colour: number[]): boolean {
  const [least, most] = [Math.min(...colour), Math.max(...colour)]
  if (colour.length === 1) return least >= 240 && least <= 249
  return most - least < 20 && least >= 80 && most <= 185
}

/** A colour that stands out from any shade of grey, as a highlight does. */
function isVivid(colour: number[]): boolean {
  const [first = 0] = colour
  if (colour.length === 1) return first > 16 && first < 231
  return Math.max(...colour) - Math.min(...colour) > 60
}

/** The lines of some plain text, down to the last that is not blank. */
export function parseLines(plain: string): string[] {
  const lines = plain.split('\n').map(tidy)
  return lines.slice(0, lines.findLastIndex(Boolean) + 1)
}

/** Drops the padding at the end of a line, and a scroll bar. */
function tidy(line: string): string {
  const trimmed = line.trimEnd()
  return trimmed.endsWith(' █') ? trimmed.slice(0, -1).trimEnd() : trimmed
}

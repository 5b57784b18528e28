// Secrets that are known by how they look: those that secretlint knows, and those that it lacks.
import { findBySecretlint } from './secretlint.js'
import { findByRules, type Rule, type Span } from './spans.js'

/** In JSON or coloured output, these end in a letter that would seem to be part of the next word. */
// eslint-disable-next-line no-control-regex -- a terminal's escape sequences start with ESC
const ESCAPES = /\\[nrt]|(?:\x1b|\\u001b)\[[\d;]{0,20}m/g

const PRIVATE_KEY_MARK = /-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g
const PRIVATE_KEY_CHARS = 13_000
/** Leaves room for indentation, a frame, a line's number and the headers of an encrypted key. */
const PRIVATE_KEY_GAP = 160
const PRIVATE_KEY_LINE = 16

const RULES: Rule[] = [
  // Gangway's tokens, whose id is no secret, and its links to files and to the board.
  { pattern: /gw_[0-9a-f]{8}_([\w-]{8,43})/g },
  { pattern: /\/files\/([\w-]{32})(?![\w.-])/g, accepts: hasBothCases },
  { pattern: /\/sign-in#([\w-]{43})(?![\w-])/g },
  // Of any length, so that a key which was cut short is found too.
  {
    pattern:
      /(?<![A-Za-z\d])(?:(?:sk|xai|glpat|tskey|pypi|GOCSPX)-|(?:[sr]k_(?:live|test)|whsec|gsk|hf|tk|dckr_pat)_|AIza|ya29\.)[\w-]{12,4096}/g,
    accepts: (key) => looksRandom(key) || /[A-Za-z\d]{24}/.test(key),
  },
  // Discord's webhooks and Telegram's bots, whose keys stand in a URL.
  { pattern: /\/api\/webhooks\/\d{17,20}\/([\w-]{8,100})/g },
  { pattern: /(?<!\d)\d{8,12}:(AA[\w-]{33})/g },
  // A JSON Web Token.
  { pattern: /(?<![\w-])eyJ[\w-]{8,4096}\.eyJ[\w.-]{8,16384}/g },
  // What a cut left of a key, on either side of the ellipsis that marks it.
  { pattern: /(?<![\w+.-])[\w+.-]{8,4096}(?=…)/g, accepts: looksRandom },
  { pattern: /…[\s│┃]{0,12}([\w+.-]{8,4096})/g, accepts: looksRandom },
]

export function findShapes(text: string): Span[] {
  const plain = text.replace(ESCAPES, (escape) => ' '.repeat(escape.length))
  return [...findBySecretlint(plain), ...findByRules(plain, RULES), ...findPrivateKeys(plain)]
}

/** Whether letters and digits are mixed as they are in no word, name, hash or UUID. */
function looksRandom(run: string): boolean {
  if (/^[\da-f.-]*$/i.test(run)) return false
  return run.split(/[_+.-]/).some((part) => {
    const changes = part.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d|[A-Z][a-z])|\d(?=[A-Za-z])/g) ?? []
    const isCamelCase = /^[a-z]*(?:[A-Z][a-z]+)*\d*$/.test(part)
    // Names such as `sha256sum` and `utf8mb4` have a few changes too.
    return changes.length >= (/[A-Z]/.test(part) ? 2 : 4) && !isCamelCase
  })
}

function hasBothCases(run: string): boolean {
  return /[a-z]/.test(run) && /[A-Z]/.test(run)
}

/** The lines of base64 beside either marker, since a screen or an excerpt may show only one of them. */
function findPrivateKeys(text: string): Span[] {
  const marks = [...text.matchAll(PRIVATE_KEY_MARK)]
  return marks.flatMap((mark, at) => {
    const [previous, next] = [marks[at - 1], marks[at + 1]]
    if (mark[1] === 'BEGIN') {
      const start = mark.index + mark[0].length
      const end = Math.min(next?.index ?? text.length, start + PRIVATE_KEY_CHARS)
      return adjoining(keyLines(text, { start, end }), start)
    }
    const start = Math.max(previous?.index ?? 0, mark.index - PRIVATE_KEY_CHARS)
    return adjoining(keyLines(text, { start, end: mark.index }).reverse(), mark.index)
  })
}

/** The long runs of base64, and the short last line that follows one. */
function keyLines(text: string, within: Span): Span[] {
  const lines: Span[] = []
  const part = text.slice(within.start, within.end)
  for (const { 0: run, index } of part.matchAll(/[A-Za-z\d+/]+={0,2}/g)) {
    const start = within.start + index
    const end = start + run.length
    const isLast =
      lines.length > 0 && /^[\s│┃]*-----END/.test(text.slice(end, end + PRIVATE_KEY_GAP))
    if (run.length >= PRIVATE_KEY_LINE || isLast) lines.push({ start, end })
  }
  return lines
}

/** The first of `lines`, for as long as each is close to the one before. */
function adjoining(lines: Span[], mark: number): Span[] {
  const firstApart = lines.findIndex(({ start, end }, at) => {
    const before = lines[at - 1] ?? { start: mark, end: mark }
    return Math.max(start - before.end, before.start - end) > PRIVATE_KEY_GAP
  })
  return firstApart < 0 ? lines : lines.slice(0, firstApart)
}

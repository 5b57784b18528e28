// Secrets of any shape, known by what stands before them: a name, a flag, a header or a URL's user.
import { findByRules, findWithin, MASK, type Rule, type Span } from './spans.js'

const SECRET_WORD =
  'secret|token|passw(?:or)?d|passphrase|credentials?|authorization|' +
  '(?:api|access|secret|private|signing|encryption|master|auth|licen[cs]e|account|subscription)[_-]?key'
/** A name says secret by its end: `max_tokens` and `password_file` do not. */
const SECRET_NAME = new RegExp(`(?:${SECRET_WORD}|[_-](?:pass|pwd|auth)|key_base|key-data)$`, 'i')
/** In the name of an environment variable, the word may stand anywhere. */
const SECRET_VARIABLE = /(?:SECRET|TOKEN|PASSW(?:OR)?D|API_?KEY)_|_KEY(?:_\d+)?$|^PASS$/
const ABOUT_A_SECRET =
  /PUBLIC|_(?:FILE|PATH|DIR|UR[LI]|ENDPOINT|ID|NAME|TYPE|LIMIT|COUNT|LENGTH|TTL|EXPIR[A-Z_]*)$/

/** A name and what joins it to its value: `NAME=`, `"name": `, `name => ` or `--name `. */
const LABEL =
  /(?<![\w-])(?:([\w-]{4,100})(?:\\?["']\]?)?([ \t]{0,40}(?::=|=>|[:=](?![:=]))[ \t]{0,40})|(--[\w-]{4,100})[ \t]{1,40})/g
const SCHEME = /(?:bearer|basic|token|bot|apikey) +/iy
const QUOTED = /(\\?["'])([^\n]{0,4096}?)(?:(?<!\\)\1|(?=…|\n|$))/y
const BARE = /(?![{[])(?:[^\s"'`;&|<>(),…\\$]|\$(?![({])|\\[^nrt"'\s]){1,16384}/y
/** The rest of a generated password, which an `.env` file holds unquoted whatever a shell would make of it. */
const GENERATED_REST =
  /(?![&,](?:&|[A-Za-z_]\w{0,100}=))[&(),](?:[^\s"'`;|<>/\\…$]|\$(?![({])){1,200}(?<![&(),])/y

/** Stands for a secret that is kept elsewhere, or is not there at all. */
const NO_LITERAL =
  /^(?:\$[A-Za-z_{(]|\$\d$|[<{[]|%[\w(]*[%)]|%s$|\*+$|\.{3}|~\/|\.{1,2}\/|\/[a-z.]+\/|(?:true|false|null|none|nil|undefined|yes|no|on|off|\d{1,3})$)/i
/** One that happens to start as a reference or a placeholder does. */
const GENERATED_PASSWORD = /^[$<{[](?=.*\d)(?=.*[a-z])\S*[^\s\]}>]$/
/** What follows "password:" or "--password" in prose and in types. */
const ORDINARY_WORD =
  /^(?:str|string|text|bytes|int|number|bool|boolean|any|unknown|required|optional|missing|invalid|include|omit|same-origin|flag|option|argument|parameter|an?|the|and|or|to|is|in|if|as|for|from|with|when|instead|bearer|basic|password|token|secret)[.:]?$/i
/** Where a shell would run something. */
const SUBSTITUTION = /\$[({]|`|[<>]\(/
const OPERATOR = /[;&|<>]/

const isLiteral = (value: string) => !NO_LITERAL.test(value)

const RULES: Rule[] = [
  {
    // The password in a URL. An ellipsis stands where its @ was cut off.
    pattern:
      /:\/\/[^\s:/"'[]{0,256}:(?!\d{1,5}[?#…])((?:[^\s/"'`;|<>…$&]|\$(?![({])|&(?!&)){1,512})(?=[@…])/g,
    accepts: (password) => !/^(?:\$[A-Za-z_]|[{[]|\*+$)/.test(password),
  },
  { pattern: /\bBearer +([\w.~+/=-]{16,16384})/g, accepts: (token) => /\d/.test(token) },
  {
    pattern:
      / (?:-u|--user)(?<=\bcurl .{0,500})[ =]?["']?[^\s:"']{0,100}:([^\s"'`;&|<>(]{1,512})(?<!\$)/g,
    accepts: isLiteral,
  },
  {
    pattern:
      / -p(?:(?<=(?:(?<!\/)|(?:bin|\.)\/)\b(?:mysql|mariadb)[\w-]{0,20} [^\n;&|]{0,200})|(?<=\b(?:sshpass|(?:docker|podman) login[^\n;&|]{0,200}) -p) ?)["']?([^\s"'`;&|<>(]{1,512})(?<!\$)/g,
    // Such as Docker's -p3306:3306.
    accepts: (password) => isLiteral(password) && !/^[\d.]+:[\d:]+$/.test(password),
  },
  // In a query, a bare `key` is a secret only if it looks like one.
  { pattern: /[?&](?:key|sig|signature)=([\w%+/-]{20,512})/g, accepts: (key) => /\d/.test(key) },
  // A line of .netrc.
  {
    pattern: /\blogin \S{1,100}\s{1,20}password ([^\s"'`;&|<>($]{1,512})/g,
    accepts: isUnlikeAWord,
  },
]
const COOKIES = /\bcookie["']?: ?["']?((?:[\w.-]{1,100}=[\w.%+/=:~!*@-]{0,4096}(?:; ?)?){1,50})/gi

export function findLabelled(text: string): Span[] {
  const spans = [...findByRules(text, RULES), ...findCookies(text)]
  let reached = 0
  for (const { 0: label, 1: name, 2: joint = '', 3: flag = '', index } of text.matchAll(LABEL)) {
    if (index < reached || !saysSecret(name ?? flag)) continue
    const value = valueAt(text, index + label.length)
    if (!value) continue
    const place = { name: name ?? flag, joint, before: text.slice(Math.max(0, index - 40), index) }
    const isHidden = isSecret(value, place, text.slice(value.end, value.end + 40))
    if (isHidden && value.quote === '' && setsVariable(place)) value.end += restAt(text, value.end)
    if (isHidden) spans.push(value)
    // Quotes may hold data with secrets of its own. Nothing else is read twice.
    if (isHidden || value.quote === '') reached = value.end
  }
  return spans
}

function saysSecret(name: string): boolean {
  if (/^--(?:no|ask)-/.test(name)) return false
  return SECRET_NAME.test(name) || (SECRET_VARIABLE.test(name) && !ABOUT_A_SECRET.test(name))
}

interface Value extends Span {
  text: string
  quote: string
  /** It is in quotes or follows a scheme such as `Basic`, so it is no word of a sentence or of code. */
  isMarked: boolean
}

function valueAt(text: string, at: number): Value | undefined {
  const [, quote = '', quoted] = matchAt(QUOTED, text, at) ?? []
  const scheme = matchAt(SCHEME, text, at + quote.length)?.[0] ?? ''
  const start = at + quote.length + scheme.length
  const value =
    quoted === undefined
      ? matchAt(BARE, text, start)?.[0]
      : literalPart(quoted.slice(scheme.length))
  if (!value) return undefined
  const isMarked = quote !== '' || (scheme !== '' && value.length >= 8)
  return { start, end: start + value.length, text: value, quote, isMarked }
}

/**
 * What may be hidden of a quoted value without hiding anything that ran. In `echo "token="; ls; echo ""`
 * the quote is a closing one, so a value that reads like commands ends at its first operator.
 */
function literalPart(quoted: string): string {
  if (/^[\s,)]/.test(quoted)) return ''
  const [literal = ''] = quoted.split(SUBSTITUTION, 1)
  const mayBeCommands = /^[;&|<>]|[\s"']/.test(literal)
  return mayBeCommands ? (literal.split(OPERATOR, 1)[0] ?? '') : literal
}

function isSecret(
  { text: value, quote, isMarked }: Value,
  { name, joint, before }: { name: string; joint: string; before: string },
  after: string,
): boolean {
  if (value.includes(MASK)) return false
  if (!isLiteral(value)) return quote === "'" && GENERATED_PASSWORD.test(value)
  if (setsVariable({ name, joint })) return true
  if (ORDINARY_WORD.test(value)) return false
  if (isMarked) return true
  if (joint === '') return !value.startsWith('-')
  // A shell runs the word after `NAME= `.
  if (/^=\s/.test(joint) || isCode(value, after)) return false
  if (joint === '=' || isUnlikeAWord(value)) return true
  // A line of YAML or a header, where even a plain word is the value.
  const startsLine = /(?:^|\n)[\s-]*$/.test(before) && /^(?:\r?\n|$)/.test(after)
  const isHeader = /["']$/.test(before) && /^["']/.test(after)
  // An excerpt joins the lines of YAML, so only a neighbouring key tells it from a sentence.
  const isAmongKeys =
    value.length >= 6 && (/(?:^| )[a-z_]+:(?: \S+)? $/.test(before) || /^ [\w-]+: /.test(after))
  const namesPassword = name === name.toUpperCase() || /pass/i.test(name)
  return joint.startsWith(':') && (isHeader || ((startsLine || isAmongKeys) && namesPassword))
}

function setsVariable({ name, joint }: { name: string; joint: string }): boolean {
  return joint === '=' && name === name.toUpperCase()
}

/** How much further an unquoted value runs. What reads as a word may be a command, and is left. */
function restAt(text: string, at: number): number {
  const rest = matchAt(GENERATED_REST, text, at)?.[0] ?? ''
  return /^[&(),]*[a-z.-]*\d?$/.test(rest) ? 0 : rest.length
}

/** A call, an index, a property, or a variable that is passed on. */
function isCode(value: string, after: string): boolean {
  if (after.startsWith('(') || /^[A-Za-z_][\w.]*\[/.test(value)) return true
  return (
    /^[A-Za-z_]+(?:\??\.[A-Za-z_]+)+!?$/.test(value) || (/^[,)]/.test(after) && !/\d/.test(value))
  )
}

function isUnlikeAWord(value: string): boolean {
  return value.length >= 6 && /\d|[!@#%^*+=][A-Za-z]|^[A-Za-z]{24}/.test(value)
}

function findCookies(text: string): Span[] {
  return [...text.matchAll(COOKIES)].flatMap(({ 0: header, 1: pairs = '', index }) => {
    const end = index + header.length
    return findWithin(text, { start: end - pairs.length, end }, /=([^;]{6,})/g)
  })
}

function matchAt(sticky: RegExp, text: string, at: number): RegExpExecArray | null {
  sticky.lastIndex = at
  return sticky.exec(text)
}

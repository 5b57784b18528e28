import { parse, type Word as WordNode } from 'unbash'
import type { SimpleCommand } from './parse.js'
import { dialectOf, inFull, withSpellings, type Dialect } from './spellings.js'
import { abbreviates, baseName, type Word } from './words.js'

/** Longer runs of letters are options in their own right, such as find's -delete. */
const SHORT_OPTIONS = /^-[A-Za-z]{1,3}$/

/** A word of a rule, in which `*` stands for any text. */
class Pattern {
  /** The text before the first star, between the stars, and after the last. */
  readonly #first: string
  readonly #middle: string[]
  readonly #last: string
  readonly #isOpen: boolean
  readonly isLetter: boolean

  constructor(readonly text: string) {
    const pieces = text.split('*')
    this.#first = pieces[0] ?? ''
    this.#middle = pieces.slice(1, -1)
    this.#last = pieces.at(-1) ?? ''
    this.#isOpen = pieces.length > 1
    this.isLetter = /^-[A-Za-z]$/.test(text)
  }

  /** A regular expression with several stars could take minutes over a long argument. */
  test(text: string): boolean {
    if (!this.#isOpen) return text === this.text
    if (!text.startsWith(this.#first)) return false
    let at = this.#first.length
    for (const piece of this.#middle) {
      at = text.indexOf(piece, at)
      if (at === -1) return false
      at += piece.length
    }
    return text.length - this.#last.length >= at && text.endsWith(this.#last)
  }

  /** Whether an argument is this word, also as `-r` is in `-fr` and `--force` in `--force=yes`. */
  isIn({ text }: Word): boolean {
    if (this.isLetter) return /^-[A-Za-z\d]+/.exec(text)?.[0].includes(this.text.charAt(1)) ?? false
    return this.test(text) || (text.startsWith('--') && this.test(text.replace(/=.*/s, '')))
  }

  /** Whether an argument that is not plainly this word may yet turn out to be. */
  mayBe({ text, unknown }: Word): boolean {
    if (!unknown) return abbreviates(text, this.#first)
    const { start, end } = unknown
    if (this.isLetter) return /^(-[A-Za-z\d]*)?$/.test(start) && /^-?[A-Za-z\d]*$/.test(end)
    const [first, last, isOpen] = [this.#first, this.#last, this.#isOpen]
    const startFits = first.startsWith(start) || (isOpen && start.startsWith(first))
    // A final star would let any ending fit, but `*.js` is not meant to be `--force.js`.
    const endFits = last.endsWith(end) || (isOpen && end.endsWith(last) && !first.startsWith('-'))
    return startFits && endFits
  }
}

/** A word of a `deny` or `ask` rule, in each of its spellings. */
class Wanted {
  readonly #spellings: Pattern[]
  /** All short options have one key, since one argument can hold them all. */
  readonly key: string

  constructor(text: string, dialect: Dialect) {
    const written = new Pattern(text)
    const full = inFull(text, dialect)
    const isMeant = (option: string) => written.test(option) || full.includes(option)
    const synonyms = dialect.options.filter((spellings) => spellings.some(isMeant)).flat()
    const others = [synonyms, dialect.usualForm?.(text) ?? []].flat()
    this.#spellings = [written, ...others.map((each) => new Pattern(each))]
    this.key = this.#spellings.some(({ isLetter }) => isLetter) ? '-' : text
  }

  isIn(word: Word): boolean {
    return this.#spellings.some((spelling) => spelling.isIn(word))
  }

  mayBe(word: Word): boolean {
    return this.#spellings.some((spelling) => spelling.mayBe(word))
  }
}

/** A `deny` or `ask` rule: a program's base name, and words that must all be among its arguments. */
export class Restriction {
  readonly #program: Pattern
  readonly #words: string[]
  readonly #wanted = new Map<Dialect, Wanted[]>()

  /** Throws if the rule could never match. The message continues a sentence about the rule. */
  constructor(readonly text: string) {
    const [program = '', ...words] = splitRule(text)
    if (program.includes('/'))
      throw new Error(
        `names a path, but programs go by base name. Write ${baseName({ text: program }) || 'the name'} alone.`,
      )
    this.#program = new Pattern(program)
    this.#words = words.flatMap((word) =>
      SHORT_OPTIONS.test(word) ? Array.from(word.slice(1), (letter) => `-${letter}`) : word,
    )
  }

  /** `maybe` if that depends on what a variable, a glob or an abbreviation turns out to be. */
  match({ program, dialect, args }: SimpleCommand): 'yes' | 'maybe' | 'no' {
    if (!this.#program.test(program)) return 'no'
    const missing = this.#wantedIn(dialect).filter((word) => !args.some((arg) => word.isIn(arg)))
    if (missing.length === 0) return 'yes'
    if (!missing.every((word) => args.some((arg) => word.mayBe(arg)))) return 'no'
    // One quoted variable is one argument. It can hold many short options, but only one other word.
    const candidates = args.filter((arg) => missing.some((word) => word.mayBe(arg)))
    const needed = new Set(missing.map((word) => word.key)).size
    return candidates.length >= needed || candidates.some((arg) => arg.unknown?.several)
      ? 'maybe'
      : 'no'
  }

  /** Whether its program and all its words are among these, which come from code in any language. */
  isMentioned(words: Word[]): boolean {
    const program = words
      .map((word) => baseName(word) ?? '')
      .find((name) => this.#program.test(name))
    if (program === undefined) return false
    // Code shows no command line, so the rule's own words say which git command is meant.
    const own = this.#words.map((text) => ({ text }))
    const dialect = dialectOf(program, own)
    const args = withSpellings(words, dialect)
    return this.#wantedIn(dialect).every((wanted) => args.some((arg) => wanted.isIn(arg)))
  }

  #wantedIn(dialect: Dialect): Wanted[] {
    const wanted =
      this.#wanted.get(dialect) ??
      this.#words
        .flatMap((word) => dialect.shorthands.get(word) ?? word)
        .map((word) => new Wanted(word, dialect))
    this.#wanted.set(dialect, wanted)
    return wanted
  }
}

/** An `allow` rule: the words with which a command must start. */
export class Permission {
  readonly #words: Pattern[]

  constructor(readonly text: string) {
    this.#words = splitRule(text).map((word) => new Pattern(word))
  }

  covers(command: SimpleCommand): boolean {
    const { words, acting } = command
    if (words.some((word) => word.unknown)) return false
    const isNamed = ({ text }: Word) => this.#words.some((word) => word.text === text)
    // A rule such as `sudo systemctl restart app` also covers the command that it spells out.
    for (let outer: SimpleCommand | undefined = command; outer; outer = outer.wrapper) {
      const at = outer.words.findIndex((word) => word === words[0])
      if (at !== -1 && at < this.#words.length && this.#starts(outer.words))
        return acting.every(isNamed)
    }
    return false
  }

  #starts(words: Word[]): boolean {
    return this.#words.every((pattern, at) => pattern.test(words[at]?.text ?? ''))
  }
}

function splitRule(text: string): string[] {
  const { commands, errors } = parse(text)
  const [statement, another] = commands
  if (!statement && !errors?.length)
    throw new Error('is empty. Write a program’s name, or remove it.')
  const command = statement?.command
  const isPlain =
    command?.type === 'Command' && !another && !errors?.length && !statement?.background
  if (!isPlain || !command.name || command.prefix.length + command.redirects.length > 0) {
    throw new Error(
      'could never match, because each command is judged by itself. Write one program and its ' +
        'arguments, with no pipe, redirection, bracket or assignment.',
    )
  }
  const words = [command.name, ...command.args]
  if (words.some((word) => word.type === 'Word' && expands(word)))
    throw new Error(
      'could never match, because * is its only wildcard. Spell the rest out, or quote it.',
    )
  if (/^-|[,:]$|\s|^$/.test(command.name.value) || /[“”‘’–—\u00a0]/.test(text))
    throw new Error(
      'could never match. Start with one program’s name, and use plain quotes, dashes and spaces.',
    )
  return words.map((word) => (word.type === 'Word' ? word.value : word.text))
}

function expands({ parts = [] }: WordNode): boolean {
  return parts.some((part) => {
    if (part.type === 'DoubleQuoted') return part.parts.some(({ type }) => type !== 'Literal')
    return part.type === 'Glob' ? part.kind !== 'star' : !('value' in part)
  })
}

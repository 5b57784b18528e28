import { forEachChild, parse, type Command, type Redirection, type SyntaxNode } from 'unbash'
import { dialectOf, withSpellings, type Dialect } from './spellings.js'
import { ANY_WORDS, baseName, toWord, type Word } from './words.js'
import { actingOptions, afterEquals, runsText, unwrap } from './wrappers.js'

const MAX_CHARS = 100_000
const MAX_WRAPPERS = 16
/** Every other call waits while a line is judged, so the work on one is bounded. */
const MAX_NODES = 10_000
const MAX_NESTING = 150

/** Setting one of these cannot change what a command does. */
const HARMLESS_VARIABLE = /^(LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|CI|NO_COLOR|FORCE_COLOR)$/
/** Programs run the value of one of these as a command. */
const COMMAND_VARIABLE =
  /^(\w*(PAGER|EDITOR|ASKPASS|_COMMAND)|VISUAL|BROWSER|GIT_SSH|GIT_EXTERNAL_DIFF)$/
/** With one of these, code runs that the command does not show. */
const CODE_VARIABLE =
  /^(BASH_ENV|BASH_FUNC_.*|BASH_ALIASES|BASH_CMDS|PS4|LD_PRELOAD|LD_AUDIT|DYLD_INSERT_LIBRARIES)$/
/** Bash runs the command in `a[$(cmd)]`, even from quotes, wherever it reads a name or a number. */
const COMMAND_IN_SUBSCRIPT = /\w\[[^[\]]*(\$\(|`)/

export interface SimpleCommand {
  program: string
  /** The program as it was written, and then its arguments. */
  words: Word[]
  /** Its arguments, and what they abbreviate or imply, for deny and ask rules. */
  args: Word[]
  dialect: Dialect
  /** The command that has this one as its last words, as `sudo ls` has `ls`. */
  wrapper?: SimpleCommand
  /** Its options that write or run things, which an allow rule must name. */
  acting: Word[]
  /** Text that it may run, in a form that is not parsed. */
  code?: string
}

/** One thing in a command line that the rules have a say about. */
export type Part =
  | { command: SimpleCommand }
  | { text: string; unreadable: string }
  /** Something besides a command that changes what happens, so no allow rule covers it. */
  | { text: string; effect: string }

/** Where a command stands. */
interface Place {
  depth: number
  wrapper?: SimpleCommand
  /** Its standard input, if the command line itself gives that. */
  stdin?: Word
}

/** Finds every command that a line of bash would run, however deeply it is nested or wrapped. */
export function findParts(line: string, env: Record<string, string> = {}): Part[] {
  const finder = new PartFinder()
  try {
    for (const [name, text] of Object.entries(env)) finder.assignment(name, { text }, 0)
    finder.script({ text: line }, 0)
  } catch (error) {
    // The parser throws one too, if brackets use up its stack.
    if (!(error instanceof RangeError)) throw error
    finder.parts.push({ text: line, unreadable: 'it has too many parts, or is nested too deeply' })
  }
  return finder.parts
}

class PartFinder {
  readonly parts: Part[] = []
  #nodes = 0
  #nesting = 0

  script({ text, unknown }: Word, depth: number): void {
    if (unknown) this.#unreadable(text, 'it is a script that is put together as it runs')
    else if (text.length > MAX_CHARS) this.#unreadable(text, `it is over ${MAX_CHARS} characters`)
    else if (depth > MAX_WRAPPERS) this.#unreadable(text, 'it is wrapped too deeply')
    else this.#visit(parse(text), text, depth)
  }

  assignment(name: string, value: Word, depth: number): void {
    if (HARMLESS_VARIABLE.test(name)) return
    const text = `${name}=${value.text}`
    if (CODE_VARIABLE.test(name) || COMMAND_IN_SUBSCRIPT.test(value.text))
      return this.#unreadable(text, 'it can make other code run')
    this.parts.push({ text, effect: 'it sets a variable' })
    if (COMMAND_VARIABLE.test(name)) this.script(value, depth + 1)
  }

  #visit(node: SyntaxNode, source: string, depth: number): void {
    this.#count(1)
    if (++this.#nesting > MAX_NESTING) throw new RangeError('The line is nested too deeply')
    if (node.type === 'Script') source = node.source ?? source
    this.#inspect(node, source.slice(node.pos, node.end), depth)
    forEachChild(node, (child) => this.#visit(child, source, depth))
    this.#nesting--
  }

  #count(nodes: number): void {
    if ((this.#nodes += nodes) > MAX_NODES) throw new RangeError('The line has too many parts')
  }

  #inspect(node: SyntaxNode, text: string, depth: number): void {
    switch (node.type) {
      case 'Script':
        if (node.errors?.[0])
          this.#unreadable(text, `it has a syntax error: ${node.errors[0].message}`)
        break
      case 'Command':
        if (node.name)
          this.#command([node.name, ...node.args].map(toWord), { depth, stdin: stdinOf(node) })
        break
      case 'Assignment':
        this.assignment(node.name, afterEquals(toWord(node)), depth)
        break
      case 'For':
      case 'Select':
        // By custom, a name in lower case is the script's own, and no program reads it.
        if (!/[a-z]/.test(node.name.value)) this.assignment(node.name.value, ANY_WORDS, depth)
        break
      case 'Redirect':
        if (writes(node)) this.parts.push({ text, effect: 'it writes to a file' })
        break
      case 'HereDoc':
        if (!node.closing) this.#unreadable(text, 'its here-document has no end')
        break
      case 'Word':
        if (COMMAND_IN_SUBSCRIPT.test(node.value))
          this.#unreadable(text, 'it can make other code run')
        break
      case 'ParameterExpansion':
        if (node.operation?.type === 'Transform' && node.operation.operand.value === 'P')
          this.#unreadable(text, 'it runs the commands in a variable')
        else if (node.operation?.type === 'Default' && node.operation.operator.endsWith('='))
          this.assignment(node.parameter, toWord(node.operation.operand), depth)
        break
      case 'ArithmeticCommand':
      case 'ArithmeticFor':
      case 'ArithmeticExpansion':
        this.parts.push({ text, effect: 'arithmetic can set variables' })
        break
      default:
    }
  }

  #command(words: Word[], { depth, wrapper, stdin }: Place): void {
    const [name, ...args] = words
    if (!name) return
    this.#count(words.length)
    const program = baseName(name)
    if (program === undefined)
      return this.#unreadable(name.text, 'the program is chosen as it runs')
    if (depth > MAX_WRAPPERS) return this.#unreadable(name.text, 'it is wrapped too deeply')

    const acting = actingOptions(program, args)
    const dialect = dialectOf(program, args)
    const spelled = withSpellings(args, dialect)
    const command: SimpleCommand = { program, words, args: spelled, dialect, wrapper, acting }
    if (runsText(program) || acting.length > 0)
      command.code = [...words, stdin].map((word) => word?.text).join(' ')
    this.parts.push({ command })

    for (const inner of unwrap(program, args)) {
      if ('command' in inner) {
        // The input of xargs is its own, and is not passed on.
        const passed = program === 'xargs' ? undefined : stdin
        this.#command(inner.command, { depth: depth + 1, wrapper: command, stdin: passed })
      } else if ('script' in inner) this.script(inner.script, depth + 1)
      else if ('assignment' in inner) {
        const [variable = ''] = inner.assignment.text.split('=', 1)
        this.assignment(variable, afterEquals(inner.assignment), depth)
      } else if (stdin) this.script(stdin, depth + 1)
      else this.#unreadable(name.text, 'it runs whatever comes to its standard input')
    }
  }

  #unreadable(text: string, unreadable: string): void {
    this.parts.push({ text, unreadable })
  }
}

function stdinOf({ redirects }: Command): Word | undefined {
  const last = redirects.findLast(({ operator, descriptor }) =>
    descriptor
      ? descriptor.type === 'FileDescriptor' && descriptor.value === 0
      : operator.startsWith('<'),
  )
  if (last?.type === 'HereString') return last.target && toWord(last.target)
  if (last?.type !== 'HereDoc') return undefined
  const { text } = last.body
  return last.delimiter?.quoted || !/[$`\\]/.test(text) ? { text } : { ...ANY_WORDS, text }
}

function writes({ operator, target }: Extract<Redirection, { type: 'Redirect' }>): boolean {
  if (!operator.includes('>')) return false
  const harmless = operator === '>&' ? /^(\d+|-|\/dev\/null)$/ : /^\/dev\/(null|stdout|stderr)$/
  return !harmless.test(target?.value ?? '')
}

// What is known about programs that run other programs.
import { abbreviates, ANY_WORDS, joinWords, type Word } from './words.js'

/** Something that a wrapper runs or sets. */
export type Inner =
  | { command: Word[] }
  | { script: Word }
  | { assignment: Word }
  /** It runs its standard input as a script. */
  | { readsScript: true }

interface Syntax {
  /** The options that take a value. Any other is taken to have none. */
  valued?: string
  /** How many operands come before the command. */
  operands?: number
}

type Unwrap = (args: Word[]) => Inner[]

const SHELLS = ['sh', 'bash', 'dash', 'ash', 'zsh', 'ksh', 'mksh', 'fish', 'csh', 'tcsh', 'rbash']
const FIND_ACTIONS = ['-exec', '-execdir', '-ok', '-okdir']

const WRAPPERS: Record<string, Unwrap> = {
  ...Object.fromEntries(SHELLS.map((name) => [name, shell])),
  builtin: runs(),
  busybox: runs(),
  caffeinate: runs({ valued: '-t -w' }),
  chroot: runsOrOpensShell({ valued: '--userspec --groups', operands: 1 }),
  chrt: runs({ valued: '-T -P -D', operands: 1 }),
  doas: runsOrOpensShell({ valued: '-u -C -a' }),
  exec: runs({ valued: '-a' }),
  ionice: runs({ valued: '-c -n --class --classdata' }),
  nice: runs({ valued: '-n --adjustment' }),
  nohup: runs(),
  pkexec: runsOrOpensShell({ valued: '--user' }),
  setsid: runs(),
  stdbuf: runs({ valued: '-i -o -e --input --output --error' }),
  taskset: runs({ operands: 1 }),
  time: runs({ valued: '-f -o --format --output' }),
  timeout: runs({ valued: '-k -s --kill-after --signal', operands: 1 }),
  '.': source,
  source,
  su: takesScript,
  script: takesScript,
  alias: (args) => args.map((word) => ({ script: afterEquals(word) })),
  eval: (args) => [{ script: joinWords(args[0]?.text === '--' ? args.slice(1) : args) }],
  trap: (args) => scriptOf(readOptions(args).rest.slice(0, 1)),
  watch: (args) => {
    const { rest, has } = readOptions(args, { valued: '-n -q --interval --equexit' })
    return has('-x', '--exec') ? [{ command: rest }] : scriptOf(rest)
  },
  command: (args) => {
    const { rest, has } = readOptions(args)
    return has('-v', '-V') ? [] : [{ command: rest }]
  },
  env: (args) => {
    const { rest, value } = readOptions(args, {
      valued: '-u -C -S -a --unset --chdir --split-string',
    })
    const split = value('-S', '--split-string')
    return split ? scriptOf([{ text: 'env' }, split, ...rest]) : withAssignments(rest)
  },
  sudo: (args) => {
    const valued =
      '-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --close-from --chdir ' +
      '--chroot --command-timeout --other-user --role --type'
    const { rest, has } = readOptions(args, { valued })
    const opensShell = rest.length === 0 && has('-s', '-i', '--shell', '--login')
    return opensShell ? [{ readsScript: true }] : withAssignments(rest)
  },
  flock: (args) => {
    const { rest } = readOptions(args, { valued: '-w -E --timeout --wait', operands: 1 })
    return /^(-c|--command)$/.test(rest[0]?.text ?? '') ? takesScript(rest) : [{ command: rest }]
  },
  ssh: (args) => {
    const valued = '-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w'
    // Options may follow the host too.
    const { rest } = readOptions(readOptions(args, { valued, operands: 1 }).rest, { valued })
    return rest.length > 0 ? scriptOf(rest) : [{ readsScript: true }]
  },
  xargs: (args) => {
    const valued =
      '-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars ' +
      '--process-slot-var'
    const { rest, value } = readOptions(args, { valued })
    if (rest.length === 0) return []
    return [{ command: [...fillIn(rest, value('-I', '-J')?.text ?? '{}'), ANY_WORDS] }]
  },
  find: (args) => {
    const commands: Word[][] = []
    let current: Word[] | undefined
    for (const word of args) {
      const ends = word.text === ';' || (word.text === '+' && current?.at(-1)?.text === '{}')
      if (ends) current = undefined
      else if (current) current.push(word)
      else if (FIND_ACTIONS.includes(word.text)) commands.push((current = []))
    }
    return commands.map((words) => ({ command: fillIn(words, '{}') }))
  },
}

/** Programs that run what their arguments say, in a language or a form that is not parsed here. */
const RUNS_TEXT =
  /^(python[\d.]*|node|deno|bun|perl|ruby|php|lua|[gm]?awk|expect|osascript|npx|uvx?|docker|podman|kubectl|tmux|screen|parallel|at|strace|ltrace|nsenter|unshare|setpriv|runuser|sg|systemd-run|hash|mapfile|readarray)$/

/** Options with which a program that seems only to read will write, or run another. */
const ACTING_OPTIONS: Record<string, string[]> = {
  find: [...FIND_ACTIONS, '-delete', '-fprint', '-fprint0', '-fprintf', '-fls'],
  git: [
    '-c',
    '--config-env',
    '--exec-path',
    '--exec',
    '--upload-pack',
    '--receive-pack',
    '--output',
    '--ext-diff',
    '--open-files-in-pager',
    '-O',
  ],
  printf: ['-v'],
  rg: ['--pre', '--hostname-bin'],
  sed: ['-i', '--in-place'],
  sort: ['-o', '--output', '--compress-program'],
  tar: ['-I', '--to-command', '--use-compress-program', '--checkpoint-action'],
}

export function unwrap(program: string, args: Word[]): Inner[] {
  return (Object.hasOwn(WRAPPERS, program) && WRAPPERS[program]?.(args)) || []
}

export function runsText(program: string): boolean {
  return RUNS_TEXT.test(program)
}

/** The arguments with which this program writes or runs more than its name suggests. */
export function actingOptions(program: string, args: Word[]): Word[] {
  const options = (Object.hasOwn(ACTING_OPTIONS, program) && ACTING_OPTIONS[program]) || []
  const spells = (text: string, option: string) =>
    option.length === 2
      ? /^-\w+/.exec(text)?.[0].includes(option.charAt(1))
      : text === option || abbreviates(text, option)
  return args.filter(({ text }) => options.some((option) => spells(text, option)))
}

export function afterEquals(word: Word): Word {
  return { ...word, text: word.text.slice(word.text.indexOf('=') + 1) }
}

function runs(syntax?: Syntax): Unwrap {
  return (args) => [{ command: readOptions(args, syntax).rest }]
}

function runsOrOpensShell(syntax: Syntax): Unwrap {
  return (args) => {
    const { rest } = readOptions(args, syntax)
    return [rest.length > 0 ? { command: rest } : { readsScript: true }]
  }
}

function shell(args: Word[]): Inner[] {
  // A shell turns an option off with a plus.
  const dashed = args.map((word) => ({ ...word, text: word.text.replace(/^\+(?=\w+$)/, '-') }))
  const { rest, has } = readOptions(dashed, { valued: '-o -O --rcfile --init-file' })
  if (has('-c', '--command')) return scriptOf(rest.slice(0, 1))
  if (has('--version', '--help', '-n')) return []
  return has('-s') || rest.length === 0 ? [{ readsScript: true }] : source(rest)
}

/** A script in a file is not read. One that comes through a pipe is part of this command. */
function source(args: Word[]): Inner[] {
  const [file] = readOptions(args).rest
  if (file?.unknown) return [{ script: file }]
  if (file?.text === '/dev/stdin') return [{ readsScript: true }]
  return file && /^\/(dev|proc)\//.test(file.text) ? [{ script: { ...ANY_WORDS, ...file } }] : []
}

/** For a program whose `-c SCRIPT` may stand anywhere, and which otherwise opens a shell. */
function takesScript(args: Word[]): Inner[] {
  const scripts = args.flatMap((_, at) => {
    const { value } = readOptions(args.slice(at, at + 2), { valued: '-c --command' })
    return value('-c', '--command') ?? []
  })
  return scripts.length > 0 ? scripts.map((script) => ({ script })) : [{ readsScript: true }]
}

function scriptOf(words: Word[]): Inner[] {
  return [{ script: joinWords(words) }]
}

function withAssignments(words: Word[]): Inner[] {
  const isAssignment = ({ text, unknown }: Word) => (unknown?.start ?? text).includes('=')
  const first = words.findIndex((word) => !isAssignment(word))
  const count = first === -1 ? words.length : first
  const assignments = words.slice(0, count).map((assignment) => ({ assignment }))
  return [...assignments, { command: words.slice(count) }]
}

/** Marks the words in which the wrapper will put something in place of `placeholder`. */
function fillIn(words: Word[], placeholder: string): Word[] {
  return words.map((word) =>
    word.text.includes(placeholder) ? { ...ANY_WORDS, text: word.text } : word,
  )
}

/**
 * Reads a wrapper's own options and operands, as getopt does. It stops at a word that may become
 * several, which then stands where the program should, and so makes the command unreadable.
 */
function readOptions(args: Word[], { valued = '', operands = 0 }: Syntax = {}) {
  const takingValues = valued.split(' ')
  const found = new Map<string, Word | undefined>()
  let at = 0
  const take = () => (args[at]?.unknown?.several ? undefined : args[at++])
  while (args[at]?.text.startsWith('-') && !args[at]?.unknown) {
    const text = take()?.text ?? ''
    if (text === '--') break
    if (text.startsWith('--')) {
      const option = takingValues.find((each) => abbreviates(text, each))
      const value = text.includes('=') ? afterEquals({ text }) : option ? take() : undefined
      found.set(option ?? text.replace(/=.*/s, ''), value)
      continue
    }
    for (let index = 1; index < text.length; index++) {
      const option = `-${text.charAt(index)}`
      found.set(option, undefined)
      if (!takingValues.includes(option)) continue
      found.set(option, index + 1 < text.length ? { text: text.slice(index + 1) } : take())
      break
    }
  }
  for (let left = operands; left > 0; left--) take()
  return {
    rest: args.slice(at),
    has: (...options: string[]) => options.some((option) => found.has(option)),
    value: (...options: string[]) => options.map((option) => found.get(option)).find(Boolean),
  }
}

// The other ways to write an argument of rm, git, chmod or chown. Only deny and ask rules use them, so a
// mistake here can make a rule stricter, but can never let more through.
import { abbreviates, type Word } from './words.js'

/** What is known of the arguments of one program, or of one git command. */
export interface Dialect {
  /** Each list holds the spellings of one option. */
  options: string[][]
  /** Short options that stand for several others. */
  shorthands: Map<string, string[]>
  /** What else an argument says. */
  implied?: (text: string) => string[]
  /** One form for all the ways to write an operand, if this is one. */
  usualForm?: (text: string) => string | undefined
}

const dialect = (options: string, more?: Partial<Dialect>): Dialect => ({
  options: options.split(', ').map((spellings) => spellings.split(' ')),
  shorthands: new Map(),
  ...more,
})

const UNKNOWN: Dialect = { options: [], shorthands: new Map() }
const ATTRIBUTES =
  '-R --recursive, -f --silent --quiet, -v --verbose, -c --changes, -h --no-dereference, ' +
  '--no-preserve-root, --reference'
const OWNERS = dialect(ATTRIBUTES, { implied: (text) => /^([\w-]+):/.exec(text)?.slice(1) ?? [] })

const PROGRAMS = new Map(
  Object.entries({
    rm: dialect('-r -R --recursive, -f --force, -d --dir, -v --verbose, --no-preserve-root'),
    chmod: dialect(ATTRIBUTES, { usualForm: effectOfMode }),
    chown: OWNERS,
    chgrp: OWNERS,
  }),
)

const GIT_COMMANDS = new Map(
  Object.entries({
    add: dialect('-f --force, -A --all, -u --update'),
    branch: dialect('-d --delete, -f --force, -m --move, -c --copy, -r --remotes', {
      shorthands: new Map(
        Object.entries({ '-D': ['-d', '-f'], '-M': ['-m', '-f'], '-C': ['-c', '-f'] }),
      ),
    }),
    checkout: dialect('-f --force, --orphan, --ours, --theirs'),
    clean: dialect('-f --force, -n --dry-run'),
    commit: dialect('-n --no-verify, -a --all, --amend, --no-gpg-sign'),
    config: dialect('--global, --system'),
    fetch: dialect('-f --force, -p --prune'),
    gc: dialect('--force, --prune, --aggressive'),
    merge: dialect('--no-verify, --abort, --squash'),
    mv: dialect('-f --force'),
    pull: dialect('-f --force, -r --rebase'),
    push: dialect(
      '-f --force, -d --delete, -n --dry-run, -u --set-upstream, --all --branches, --mirror, ' +
        '--prune, --tags, --no-verify, --force-with-lease, --force-if-includes',
      { implied: impliedByPush },
    ),
    rebase: dialect('-i --interactive, -x --exec, --root, --no-verify, --abort'),
    reset: dialect('--hard, --soft, --mixed, --merge, --keep'),
    restore: dialect('-W --worktree, -S --staged'),
    rm: dialect('-f --force, --cached'),
    stash: dialect('-u --include-untracked, -a --all'),
    submodule: dialect('-f --force'),
    switch: dialect('-f --force --discard-changes, -C --force-create'),
    tag: dialect('-d --delete, -f --force'),
    worktree: dialect('-f --force'),
  }),
)
/** For a git command that is chosen as it runs. */
const ANY_GIT_COMMAND: Dialect = {
  options: [...GIT_COMMANDS.values()].flatMap(({ options }) => options),
  shorthands: new Map(),
  implied: impliedByPush,
}
/** The options before git's command that take the next word as their value. */
const GIT_VALUED = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source|super-prefix))$/

export function dialectOf(program: string, args: Word[]): Dialect {
  return (program === 'git' ? dialectOfGit(args) : PROGRAMS.get(program)) ?? UNKNOWN
}

/** These arguments, and the words that they abbreviate or imply. */
export function withSpellings(args: Word[], known: Dialect): Word[] {
  const more = args.flatMap(({ text, unknown }) =>
    unknown ? (known.implied?.(unknown.start) ?? []) : otherSpellings(text, known),
  )
  return [...args, ...Array.from(new Set(more), (text) => ({ text }))]
}

/** The long options that `text` is short for. One that is an option itself is short for none. */
export function inFull(text: string, { options }: Dialect): string[] {
  if (!text.startsWith('--')) return []
  const full = options.flat().filter((option) => abbreviates(text, option))
  return full.includes(text.replace(/=.*/s, '')) ? [] : full
}

function otherSpellings(text: string, known: Dialect): string[] {
  const [letters = ''] = /^-[A-Za-z\d]+/.exec(text) ?? []
  const longhand = [...known.shorthands].flatMap(([shorthand, options]) =>
    letters.includes(shorthand.charAt(1)) ? options : [],
  )
  const full = inFull(text, known)
  const implied = [text, ...full].flatMap((each) => known.implied?.(each) ?? [])
  return [...longhand, ...full, ...implied, known.usualForm?.(text) ?? []].flat()
}

function dialectOfGit(args: Word[]): Dialect | undefined {
  let isValue = false
  for (const { text, unknown } of args) {
    if (unknown?.several) return ANY_GIT_COMMAND
    if (!isValue && !text.startsWith('-')) return unknown ? ANY_GIT_COMMAND : GIT_COMMANDS.get(text)
    isValue = !isValue && GIT_VALUED.test(text)
  }
  return undefined
}

/** `+main` forces that branch, `:main` deletes it, and a mirror does both to all. */
function impliedByPush(text: string): string[] {
  if (text === '--mirror') return ['--force', '--delete']
  if (text.startsWith('+')) return ['--force', text.slice(1)]
  return /^:./.test(text) ? ['--delete', text.slice(1)] : []
}

const WHO: Record<string, number> = { u: 0o4700, g: 0o2070, o: 0o1007, a: 0o7777 }
const WHAT: Record<string, number> = { r: 0o444, w: 0o222, x: 0o111, s: 0o6000, t: 0o1000 }

/** The bits that a mode sets and those that it leaves, so that 777, 0777 and a+rwx are one. */
function effectOfMode(text: string): string | undefined {
  const effect = (set: number, cleared: number) => `mode ${set} ${cleared & 0o777}`
  if (/^0*[0-7]{1,4}$/.test(text)) {
    const mode = Number.parseInt(text, 8)
    return effect(mode, ~mode)
  }
  const bits = (letters: string, table: Record<string, number>) =>
    Array.from(letters).reduce((all, letter) => all | (table[letter] ?? 0), 0)
  let [set, cleared] = [0, 0]
  for (const clause of text.split(',')) {
    const [, who = '', sign, what = ''] = /^([ugoa]*)([-+=])([rwxst]*)$/.exec(clause) ?? []
    if (sign === undefined) return undefined
    const whose = bits(who || 'a', WHO)
    const named = whose & bits(what, WHAT)
    const on = sign === '-' ? 0 : named
    const off = sign === '=' ? whose & ~named : named & ~on
    set = (set & ~off) | on
    cleared = (cleared & ~on) | off
  }
  return effect(set, cleared)
}

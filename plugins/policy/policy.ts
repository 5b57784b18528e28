import { cutText } from 'gangway-mcp/plugin'
import { strictest, type Options, type Verdict } from './options.js'
import { findParts, type Part, type SimpleCommand } from './parse.js'
import { Permission, Restriction } from './rule.js'
import { joinWords } from './words.js'

const QUOTED_CHARS = 200

/** Makes the error for a place in the plugin's options. `text` continues a sentence about it. */
export type Mistake = (path: (string | number)[], text: string) => Error

/** Whose call it is, and where it would run. */
export interface Subject {
  /** The caller's name and id. */
  names: string[]
  computer?: string
}

/** The verdict on one part of a command line. */
export interface Finding {
  text: string
  verdict: Verdict
  why: string
}

interface Rules {
  deny: Restriction[]
  ask: Restriction[]
  allow: Permission[]
  otherwise?: Verdict
}

interface Section extends Rules {
  tokens?: string[]
  computers?: string[]
  tools: Map<string, Verdict>
}

export class Policy {
  readonly #general: Section
  readonly #narrowed: Section[]

  constructor(options: Options, mistake: Mistake) {
    this.#general = compile(options, mistake)
    this.#narrowed = options.only.map((section, at) =>
      compile(section, (path, text) => mistake(['only', at, ...path], text)),
    )
  }

  /** Whether any command could be refused or asked about, for anyone. */
  get restrictsCommands(): boolean {
    return [this.#general, ...this.#narrowed].some(restricts)
  }

  judgeTool(tool: string, subject: Subject): Verdict {
    return this.#setting(subject, (section) => section.tools.get(tool))
  }

  /** The strictest verdict on any part of the line is the verdict on the whole. */
  judgeCommand(line: string, env: Record<string, string> | undefined, subject: Subject) {
    const sections = [this.#general, ...this.#narrowedTo(subject)]
    const rules = {
      deny: sections.flatMap((section) => section.deny),
      ask: sections.flatMap((section) => section.ask),
      allow: sections.flatMap((section) => section.allow),
      otherwise: this.#setting(subject, (section) => section.otherwise),
    }
    const findings = restricts(rules) ? findParts(line, env).map((part) => judge(part, rules)) : []
    return { verdict: strictest(findings.map(({ verdict }) => verdict)) ?? 'allow', findings }
  }

  /** A narrowed section's word replaces the general one. Among several, the strictest holds. */
  #setting(subject: Subject, read: (section: Section) => Verdict | undefined): Verdict {
    const narrowed = this.#narrowedTo(subject).flatMap((section) => read(section) ?? [])
    return strictest(narrowed) ?? read(this.#general) ?? 'allow'
  }

  #narrowedTo({ names, computer = '' }: Subject): Section[] {
    return this.#narrowed.filter(
      ({ tokens, computers }) =>
        (!tokens || names.some((name) => tokens.includes(name.toLowerCase()))) &&
        (!computers || computers.includes(computer)),
    )
  }
}

function compile(section: Options['only'][number], mistake: Mistake): Section {
  const each = <Rule>(list: 'deny' | 'ask' | 'allow', Kind: new (text: string) => Rule) =>
    section[list].map((text, at) => {
      try {
        return new Kind(text)
      } catch (error) {
        throw error instanceof Error ? mistake([list, at], error.message) : error
      }
    })
  return {
    tokens: section.tokens?.map((name) => name.toLowerCase()),
    computers: section.computers,
    deny: each('deny', Restriction),
    ask: each('ask', Restriction),
    allow: each('allow', Permission),
    otherwise: section.otherwise,
    tools: new Map(Object.entries(section.tools)),
  }
}

function restricts({ deny, ask, otherwise = 'allow' }: Rules): boolean {
  return deny.length + ask.length > 0 || otherwise !== 'allow'
}

function judge(part: Part, rules: Required<Rules>): Finding {
  const text = cutText(
    'command' in part ? joinWords(part.command.words).text : part.text,
    QUOTED_CHARS,
  )
  if ('command' in part) return { text, ...judgeCommand(part.command, rules) }
  const { otherwise } = rules
  if ('effect' in part)
    return { text, verdict: otherwise, why: `${part.effect}, and otherwise is ${otherwise}` }
  const verdict = otherwise === 'deny' ? 'deny' : 'ask'
  return { text, verdict, why: `the rules cannot read it, because ${part.unreadable}` }
}

function judgeCommand(command: SimpleCommand, rules: Required<Rules>): Omit<Finding, 'text'> {
  const { deny, ask, allow, otherwise } = rules
  const doubtful = new Set<Restriction>()
  const matches = (rule: Restriction) => {
    const match = rule.match(command)
    if (match === 'maybe') doubtful.add(rule)
    return match === 'yes'
  }
  const denied = deny.find(matches)
  if (denied) return { verdict: 'deny', why: `it matches the deny rule "${denied.text}"` }
  const asked = ask.find(matches)
  if (asked) return { verdict: 'ask', why: `it matches the ask rule "${asked.text}"` }

  const allowed = allow.find((rule) => rule.covers(command))
  const mentioned = [...new Set(command.code?.match(/[\w./~+-]+/g))].map((text) => ({ text }))
  const suspected = [...deny, ...ask].find(
    (rule) => doubtful.has(rule) || rule.isMentioned(mentioned),
  )
  // A doubt never makes the verdict milder than it would have been.
  if (suspected && (allowed || otherwise !== 'deny'))
    return { verdict: 'ask', why: `it may turn out to match the rule "${suspected.text}"` }
  if (allowed) return { verdict: 'allow', why: `it matches the allow rule "${allowed.text}"` }
  return { verdict: otherwise, why: `no rule covers it, and otherwise is ${otherwise}` }
}

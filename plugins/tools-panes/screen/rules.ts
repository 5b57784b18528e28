import type { AgentRules } from '../options.js'
import { BUILT_IN_AGENTS } from './built-in.js'

/** It holds if all of its conditions do. */
export interface Sign {
  title?: RegExp
  screen?: RegExp
  unless?: RegExp
  composer?: boolean
}

/** One agent's rules, ready to use. */
export interface Agent {
  name: string
  program: RegExp
  command: readonly string[]
  headless: readonly string[]
  blocked: Sign[]
  working: Sign[]
  idle: Sign[]
  failed?: RegExp
  prompt?: RegExp
  placeholder?: RegExp
  multiline: boolean
  interruptKey?: AgentRules['interruptKey']
  toggleKey: NonNullable<AgentRules['toggleKey']>
}

/** Each key that the owner gives replaces the built-in one. The owner's own agents are tried first. */
export function compileAgents(configured: Record<string, AgentRules> = {}): Agent[] {
  const names = new Set([...Object.keys(configured), ...Object.keys(BUILT_IN_AGENTS)])
  return [...names].map((name) => compile(name, { ...BUILT_IN_AGENTS[name], ...configured[name] }))
}

function compile(name: string, rules: AgentRules): Agent {
  const pattern = (key: string, source: string | undefined) => {
    try {
      return source === undefined ? undefined : new RegExp(source, 'mu')
    } catch (cause) {
      throw new Error(`agents.${name}.${key}: ${String(cause)}`, { cause })
    }
  }
  const signs = (state: 'blocked' | 'working' | 'idle') =>
    (rules[state] ?? []).map(({ title, screen, unless, composer }) => {
      if (!title && !screen && !composer) {
        throw new Error(`agents.${name}.${state} needs a title, a screen or a composer.`)
      }
      return {
        title: pattern(state, title),
        screen: pattern(state, screen),
        unless: pattern(state, unless),
        composer,
      }
    })
  const ownName = new RegExp(`(^|/)${name.replace(/\W/g, '\\$&')}$`)
  return {
    name,
    program: pattern('program', rules.program) ?? ownName,
    command: rules.command ?? [name],
    headless: rules.headless ?? [],
    blocked: signs('blocked'),
    working: signs('working'),
    idle: signs('idle'),
    failed: pattern('failed', rules.failed),
    prompt: pattern('prompt', rules.prompt),
    placeholder: pattern('placeholder', rules.placeholder),
    multiline: rules.multiline ?? false,
    interruptKey: rules.interruptKey,
    toggleKey: rules.toggleKey ?? 'Space',
  }
}

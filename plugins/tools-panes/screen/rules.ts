import type { AgentKind, ScreenRules } from 'gangway-mcp/agents'

/** The parts of a kind that its panes need. They are plain data, which can go to a computer. */
export type PaneKind = Pick<AgentKind, 'home' | 'process' | 'start' | 'screen'> & {
  program: string
  /** The home that the owner has configured for it. */
  dir?: string
}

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
  command: readonly string[]
  folders: readonly string[]
  blocked: Sign[]
  working: Sign[]
  idle: Sign[]
  failed?: RegExp
  prompt?: RegExp
  placeholder?: RegExp
  multiline: boolean
  interruptKey?: ScreenRules['interruptKey']
  toggleKey: NonNullable<ScreenRules['toggleKey']>
  dialogs: Partial<Record<keyof NonNullable<ScreenRules['dialogs']>, RegExp>>
}

export function compileAgent({
  program: name,
  process,
  start,
  screen: rules = {},
}: PaneKind): Agent {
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
  // The computer compiles this one, but a mistake in it should stop the start.
  pattern('program', process?.path)
  return {
    name,
    command: start?.command ?? [name],
    folders: start?.folders ?? [],
    blocked: signs('blocked'),
    working: signs('working'),
    idle: signs('idle'),
    failed: pattern('failed', rules.failed),
    prompt: pattern('prompt', rules.prompt),
    placeholder: pattern('placeholder', rules.placeholder),
    multiline: rules.multiline ?? false,
    interruptKey: rules.interruptKey,
    toggleKey: rules.toggleKey ?? 'Space',
    dialogs: {
      askedOnce: pattern('dialogs.askedOnce', rules.dialogs?.askedOnce),
      leaving: pattern('dialogs.leaving', rules.dialogs?.leaving),
      hint: pattern('dialogs.hint', rules.dialogs?.hint),
      explains: pattern('dialogs.explains', rules.dialogs?.explains),
      unfocused: pattern('dialogs.unfocused', rules.dialogs?.unfocused),
    },
  }
}

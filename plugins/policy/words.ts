import type { CommandArgument, WordPart } from 'unbash'

/** One word of a command, as far as it can be known without running anything. */
export interface Word {
  /** Without its quotes. An expansion is left as it was written. */
  text: string
  /** Present if the shell fills in some of it. */
  unknown?: {
    start: string
    end: string
    /** It may become several words. */
    several: boolean
  }
}

/** Stands for arguments that come from elsewhere, as those of `xargs` do. */
export const ANY_WORDS: Word = { text: '…', unknown: { start: '', end: '', several: true } }

export function toWord(node: CommandArgument): Word {
  if (node.type === 'Assignment') {
    const value = node.value.type === 'Word' ? toWord(node.value) : ANY_WORDS
    const start = `${node.name}=`
    return {
      text: start + value.text,
      unknown: value.unknown && { start, end: '', several: false },
    }
  }
  const text = node.value
  const parts = node.parts ?? []
  if (parts.some(isSplit)) return { ...ANY_WORDS, text }

  const pieces = parts.flatMap((part): readonly WordPart[] =>
    part.type === 'DoubleQuoted' ? part.parts : [part],
  )
  const constants = pieces.map(constantOf)
  if (!constants.includes(undefined)) return { text }
  const start = constants.slice(0, constants.indexOf(undefined)).join('')
  const end = constants.slice(constants.lastIndexOf(undefined) + 1).join('')
  return { text, unknown: { start, end, several: parts.some(isPattern) } }
}

/** The name by which rules know a program, or undefined if the shell works it out. */
export function baseName({ text, unknown }: Word): string | undefined {
  if (unknown && (unknown.several || !unknown.end.includes('/'))) return undefined
  return text.slice(text.lastIndexOf('/') + 1)
}

export function joinWords(words: readonly Word[]): Word {
  const text = words.map((word) => word.text).join(' ')
  return words.some((word) => word.unknown) ? { ...ANY_WORDS, text } : { text }
}

/** Whether `given` is the long option, or an abbreviation of it, with or without `=value`. */
export function abbreviates(given: string, option: string): boolean {
  if (!given.startsWith('--')) return false
  const [name = ''] = given.split('=', 1)
  return name.length > 2 && option.startsWith(name)
}

function constantOf(part: WordPart): string | undefined {
  const isConstant =
    part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted'
  return isConstant ? part.value : undefined
}

function isPattern({ type }: WordPart): boolean {
  return type === 'Glob' || type === 'ExtendedGlob' || type === 'BraceExpansion'
}

/** An expansion outside quotes is split into words, and so is "$@". Those may be anything. */
function isSplit(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted')
    return part.parts.some(({ type, text }) => type !== 'Literal' && /^\$(@|\{.*@)/s.test(text))
  if (part.type === 'BraceExpansion') return /[$`]/.test(part.text)
  return ['SimpleExpansion', 'ParameterExpansion', 'CommandExpansion'].includes(part.type)
}

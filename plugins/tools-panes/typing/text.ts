import { GangwayError, typable, type Caller } from 'gangway-mcp/plugin'
import { OPENING } from '../screen/text.js'

/** The text to send. With no caller, it goes as if the owner had typed it. */
export function compose(message: string, caller: Caller | undefined, multiline: boolean): string {
  const body = printable(message, 'message')
  const text = `${caller ? signature(caller) : ''}${multiline ? body : body.replace(/\s+/g, ' ')}`
  // After such an ending, Enter would pick a completion or start a new line.
  const lastWord = text.split(/\s/).at(-1) ?? ''
  return /^[@/$]|\\$/.test(lastWord) ? `${text} ` : text
}

function signature(caller: Caller): string {
  // A claimed name must not be able to bring an id of its own, or to attach a file with @.
  const name = (caller.client || caller.account).replace(/[()\p{Cc}]|(?<!\w)@/gu, '')
  return `${OPENING} ${name} (${caller.id}): `
}

/** `field` names the argument, for the error if nothing is left of it. */
export function printable(text: string, field: string): string {
  // tmux would pass on an escape sequence that ends the paste, and the rest would be keystrokes.
  const body = typable(text)
  if (body) return body
  throw new GangwayError(
    'INVALID_ARGUMENTS',
    `${field} has no text.`,
    'Say what the agent should do.',
  )
}

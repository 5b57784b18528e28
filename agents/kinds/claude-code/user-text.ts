// Claude Code logs much under the user's role that the user never typed: hooks' feedback, other agents'
// messages, summaries and the IDE's context. Recent versions say where a record came from. For older
// ones, its first words are the only sign.

import { fieldAt, textAt } from '../../logs/fields.js'
import { startsWithTag, type Step } from '../../logs/sessions/steps.js'

const OWN_WORDS =
  /^(?:\w+ hook (?:feedback|blocking error)|This session is being continued from|Another Claude session sent|Caveat: The messages below)/
/** What the model is told after each message in its inbox. */
const PEER_ADVICE = /\s*\n\nThis came from another Claude session[^\n]*$/
const CONTEXT = /^\s*<(ide_\w+|system-reminder)>[^]*?<\/\1>/
const WRAPPERS =
  /<\/?(?:pasted_content(?: id="[^"]{0,64}")?|(?:bash|local-command)-std(?:out|err))>/g

/** `record` is the line, or the attachment, that holds the text. */
export function decodeUserText(raw: string, record: unknown): Step {
  const origin = textAt(record, 'origin', 'kind')
  const words = withoutContext(raw)
  const text = words.replace(WRAPPERS, '').trim()
  if (words.startsWith('[Request interrupted')) return { kind: 'interruption', text }
  if (origin === 'peer') return { kind: 'notice', text: text.replace(PEER_ADVICE, '') }
  const isFromElsewhere =
    (origin ?? 'human') !== 'human' ||
    fieldAt(record, 'rowSource') === 'harness' ||
    fieldAt(record, 'commandMode') === 'task-notification'
  if (isFromElsewhere) return { kind: 'notice', text }

  const command = commandIn(words)
  if (command !== undefined) return { kind: 'command', text: command }
  const looksInjected =
    OWN_WORDS.test(words) || (startsWithTag(words) && !words.startsWith('<pasted_content'))
  return { kind: origin === undefined && looksInjected ? 'notice' : 'prompt', text }
}

function withoutContext(text: string): string {
  let rest = text
  while (CONTEXT.test(rest)) rest = rest.replace(CONTEXT, '')
  return rest.trim()
}

/** A slash command or a shell escape, as it was typed. A long one may have lost its closing tag. */
function commandIn(text: string): string | undefined {
  const inside = (tag: string) => text.split(`<${tag}>`, 2)[1]?.split(`</${tag}>`, 1)[0]
  if (text.startsWith('<bash-input>')) return `!${inside('bash-input') ?? ''}`
  const name = text.startsWith('<command-') ? inside('command-name') : undefined
  return name && `/${name.replace(/^\//, '')} ${inside('command-args') ?? ''}`.trim()
}

// Tells what an agent has printed since a message from what was there before, and from its own
// display of that message.
import type { Snapshot } from '../protocol.js'
import { FOLDED_PASTE } from '../screen/composer.js'
import { BORDER } from '../screen/dialog.js'
import { digest, OPENING, squeeze } from '../screen/text.js'
import type { Receipt } from './receipts.js'

const DIGEST_CHARS = 8
/** The letters that may stand before an echo, such as "You" or a place in a queue. */
const LABEL_LETTERS = 4
/** The start of a message with more letters than this may scroll out of view under a heading. */
const LONG_MESSAGE = 500
const FOLD_NOTE = /^\d+(more)?lines/

export function digestLines(lines: readonly string[]): string {
  return lines
    .filter(Boolean)
    .map((line) => digest(line, DIGEST_CHARS))
    .join(' ')
}

/** The lines that are new, in order. `answer` is those of them below the last echo of a message. */
export function newsSince(
  { letters, linesBefore }: Pick<Receipt, 'letters' | 'linesBefore'>,
  lines: readonly string[],
): { all: string[]; answer: string[] } {
  const old = new Map<string, number>()
  for (const each of linesBefore.split(' ')) old.set(each, (old.get(each) ?? 0) + 1)
  const isEcho = echoFollower(letters)

  const all: string[] = []
  let answerStart = 0
  for (const line of lines.filter(Boolean)) {
    const key = digest(line, DIGEST_CHARS)
    const copies = old.get(key) ?? 0
    old.set(key, copies - 1)
    if (isEcho(line)) answerStart = all.length
    else if (copies <= 0) all.push(line)
  }
  return { all, answer: all.slice(answerStart).filter(squeeze) }
}

/** Given each line in turn, says whether it starts the message or goes on from the line before. */
function echoFollower(message: string): (line: string) => boolean {
  const opening = squeeze(OPENING)
  let reached: number | undefined
  let mayHaveScrolled = true
  return (line) => {
    const letters = squeeze(line)
    const start = letters.indexOf(opening)
    if (start >= 0 && start <= LABEL_LETTERS) {
      // The line may end in something else, such as the time.
      reached = 0
      mayHaveScrolled = false
      while (reached < message.length && message[reached] === letters[start + reached]) reached++
      return true
    }
    if (FOLDED_PASTE.test(line)) return true
    if (mayHaveScrolled && letters && message.includes(letters)) return true
    if (letters && message.length <= LONG_MESSAGE) mayHaveScrolled = false
    if (reached === undefined) return false
    if (FOLD_NOTE.test(letters) && !message.startsWith(letters, reached)) return true
    reached = message.startsWith(letters, reached) ? reached + letters.length : undefined
    return reached !== undefined
  }
}

/** A snapshot's lines above the composer: what has been said, and not what is being typed. */
export function transcript({ reading, rows, lines }: Snapshot): string[] {
  if (!reading.composer) return lines
  const opening = rows[reading.composer.start] ?? ''
  const at = lines.findLastIndex((line) => line.startsWith(opening))
  if (at < 0) return lines
  // The composer's frame may bear the session's title, which can be an earlier message.
  return lines.slice(0, BORDER.test(lines[at - 1] ?? '') ? at - 1 : at)
}

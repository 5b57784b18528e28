// A look may catch a screen while it is being redrawn. These tell that from a dialog that has gone.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Dialog } from './dialog.js'
import type { Reading } from './state.js'

const MOST_LOOKS = 8
const LOOK_AGAIN_MS = 60
/** How long another dialog must last, to be more than a part of the old one. */
const NEW_DIALOG_MS = 400
/** And a screen that says nothing, or the same dialog under other text. */
const DOUBT_MS = 2000

/**
 * The first of a few looks that shows the expected dialog. It gives up as soon as the agent has moved
 * on, since the same dialog would then be a new question.
 */
export async function lookForDialog<Seen extends { reading: Reading }>(
  look: () => Promise<Seen | undefined>,
  isExpected: (seen: Seen) => boolean,
): Promise<Seen | undefined> {
  for (let looks = 1; ; looks++) {
    const seen = await look()
    if (!seen || isExpected(seen)) return seen
    if (looks === MOST_LOOKS || hasMovedOn(seen.reading)) return undefined
    await sleep(LOOK_AGAIN_MS)
  }
}

/**
 * Given each look after an answer's last key, says whether the dialog has closed. An agent that has
 * not read the key yet may clear its screen, or print above the dialog, so such a screen must last.
 */
export function closingOf(asked: Dialog): (reading: Reading, at: number) => boolean {
  let shown: { mark: string | undefined; since: number } | undefined
  return (reading, at) => {
    const { dialog, composer } = reading
    const isSame = dialog?.subject === asked.subject
    const mark = isSame ? dialog.context : dialog?.subject
    if (!shown || shown.mark !== mark) shown = { mark, since: at }
    if (hasMovedOn(reading)) return true
    if (isSame && dialog.context === asked.context) return false
    // A status file may go on saying that it asks for a moment after the composer is back.
    const isNew = dialog && !isSame && !composer && dialog.items.length > 0
    return at - shown.since >= (isNew ? NEW_DIALOG_MS : DOUBT_MS)
  }
}

function hasMovedOn({ state }: Reading): boolean {
  return state === 'idle' || state === 'working'
}

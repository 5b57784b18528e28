// Tells which of an agent's unfinished calls a dialog on its screen is about.
import { isDeepStrictEqual } from 'node:util'
import type { Call } from '../../channels/contract.js'
import type { DialogReport } from './record.js'

/** A dialog that is too small for its command is mostly that command. The rest is its own words. */
const LEAST_SHARE = 1 / 3

/** Only these survive however an agent wraps and frames a text. */
const letters = (text: string) => text.replace(/[^\p{L}\p{N}]+/gu, '')

/**
 * A call is given only if the dialog bears it out, and could be about no other. `hidesPart` is also set
 * for a dialog that does not say that it leaves something out.
 */
export function matchCall(
  dialog: Pick<DialogReport, 'asks' | 'hidesPart'>,
  calls: readonly Call[],
): { call?: Call; hidesPart: boolean } {
  const shown = letters(dialog.asks)
  const shows = (text: string | undefined) => text !== undefined && shown.includes(letters(text))
  const isWhole = ({ request }: Call) => request.kind !== 'command' || shows(request.text)

  const possible = calls.filter(({ marks, standIn }) => [...marks, standIn].some(shows))
  const hidesPart = dialog.hidesPart === true || (possible.length > 0 && !possible.some(isWhole))
  const [call, ...others] = hidesPart ? possible : possible.filter(isWhole)
  if (!call || others.some(({ request }) => !isDeepStrictEqual(request, call.request)))
    return { hidesPart }

  // The dialog's own call may not have been logged yet, and this one may merely start like it.
  const text = letters(call.request.text)
  const quoted = dialog.asks
    .split('\n')
    .map(letters)
    .filter((line) => text.includes(line))
  const isBorneOut =
    call.request.kind !== 'command' || !hidesPart
      ? call.marks.some((mark) => letters(mark) && shows(mark))
      : shows(call.standIn) || quoted.join('').length > shown.length * LEAST_SHARE
  return { call: isBorneOut ? call : undefined, hidesPart }
}

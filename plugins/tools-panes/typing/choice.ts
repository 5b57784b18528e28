// Works out which options an answer means, before any key is pressed.
import { GangwayError } from 'gangway-mcp/plugin'
import { TEXT_FIELD, type Dialog, type Item } from '../screen/dialog.js'
import { printable } from './text.js'

/** A footer that offers Tab for adding a remark to whichever option has the focus. */
export const REMARK_KEY = /\btab to (add notes|amend)/i

export interface Choice {
  items: Item[]
  /** The text, and the option that it is typed at. A plain prompt has no option. */
  text?: { words: string; item: Item | undefined }
}

export function resolveChoice(
  dialog: Dialog,
  choice: string | string[] = [],
  text?: string,
): Choice {
  const options = dialog.items.filter(({ isButton }) => !isButton)
  const labels = options.map(({ label }) => `"${label}"`).join(', ')
  const refuse = (problem: string) => {
    const fix = labels ? `The options are: ${labels}.` : 'It shows no options, so give text.'
    return new GangwayError('INVALID_ARGUMENTS', `Nothing was chosen: ${problem}.`, fix)
  }
  const pick = (wanted: string): Item => {
    const exact = options.filter(({ label }) => plain(label) === plain(wanted))
    const begun = options.filter(({ label }) => plain(label).startsWith(plain(wanted)))
    const [item, another] = exact.length > 0 ? exact : begun
    if (!item || !plain(wanted)) throw refuse(`"${wanted}" fits no label`)
    if (another) throw refuse(`"${wanted}" fits more than one label`)
    return item
  }
  const items = [...new Set([choice].flat().map(pick))]
  const isMultiple = options.some(({ isTicked }) => isTicked !== undefined)
  if (items.length > 1 && !isMultiple) throw refuse('this question takes one choice')

  if (text === undefined) {
    const field = items.find(({ label }) => TEXT_FIELD.test(label))
    if (field) throw refuse(`"${field.label}" needs text as well`)
    if (items.length === 0) throw refuse('there is neither a choice nor text')
    return { items }
  }
  // A dialog's field has one line, and Enter would send it half written.
  const words = printable(text, 'text').replace(/\s+/g, ' ')
  if (options.length === 0) return { items, text: { words, item: undefined } }
  const [first] = items
  const item =
    first && !isMultiple
      ? [first].find(({ takesText }) => takesText || REMARK_KEY.test(dialog.footer))
      : options.find(({ takesText }) => takesText)
  if (!item)
    throw refuse(first && !isMultiple ? `"${first.label}" takes no text` : 'no option takes text')
  return { items: [...new Set([...items, item])], text: { words, item } }
}

/** A label as a person might type it: in any case, and with straight quotes. */
function plain(label: string): string {
  return label
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\s+/g, ' ')
    .trim()
}

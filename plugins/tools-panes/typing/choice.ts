// Works out which options an answer means, before any key is pressed.
import type { OpenQuestion, Option } from 'gangway-mcp/agents'
import { GangwayError } from 'gangway-mcp/plugin'
import { TEXT_FIELD, type Dialog, type Item } from '../screen/dialog.js'
import { printable } from './text.js'

/** A footer that offers Tab for adding a remark to whichever option has the focus. */
export const REMARK_KEY = /\btab to (add notes|amend)/i

export interface Choice<Chosen = Item> {
  items: Chosen[]
  /** The text, and the option that it is typed at. A plain prompt has no option. */
  text?: { words: string; item: Chosen | undefined }
}

export interface Given {
  choice?: string | string[]
  text?: string
}

/** An option that is a field needs text. One that `takesRemark` may have some. */
type Offered<Chosen> = Record<'isField' | 'takesRemark', (option: Chosen) => boolean> & {
  options: readonly Chosen[]
  isMultiple: boolean
}

export function chooseOnScreen({ items, footer }: Dialog, given: Given): Choice {
  const options = items.filter(({ isButton }) => !isButton)
  return resolve(given, {
    options,
    isMultiple: options.some(({ isTicked }) => isTicked !== undefined),
    isField: ({ label }) => TEXT_FIELD.test(label),
    takesRemark: () => REMARK_KEY.test(footer),
  })
}

export function chooseInChannel(
  { options, multiple = false }: OpenQuestion,
  given: Given,
): Choice<Option> {
  return resolve(given, {
    options,
    isMultiple: multiple,
    isField: ({ takesText = false }) => takesText,
    takesRemark: ({ takesRemark = false }) => takesRemark,
  })
}

/** Refusing always works. Anything else may allow what nobody has seen. */
export function refuseIfUnseen({ isUnseen }: OpenQuestion, { items }: Choice<Option>): void {
  if (!isUnseen || (items.length > 0 && items.every(({ refuses }) => refuses))) return
  throw new GangwayError(
    'QUESTION_CUT',
    'No answer was given: part of what this would allow cannot be shown.',
    'Refuse it, or tell the user so. If they want it allowed unseen, answer again with acceptCut.',
  )
}

function resolve<Chosen extends Option>(
  { choice = [], text }: Given,
  { options, isMultiple, isField, takesRemark }: Offered<Chosen>,
): Choice<Chosen> {
  const labels = options.map(({ label }) => `"${label}"`).join(', ')
  const refuse = (problem: string) => {
    const fix = labels ? `The options are: ${labels}.` : 'It shows no options, so give text.'
    return new GangwayError('INVALID_ARGUMENTS', `Nothing was chosen: ${problem}.`, fix)
  }
  const pick = (wanted: string): Chosen => {
    const exact = options.filter(({ label }) => plain(label) === plain(wanted))
    const begun = options.filter(({ label }) => plain(label).startsWith(plain(wanted)))
    const [item, another] = exact.length > 0 ? exact : begun
    if (!item || !plain(wanted)) throw refuse(`"${wanted}" fits no label`)
    if (another) throw refuse(`"${wanted}" fits more than one label`)
    return item
  }
  const items = [...new Set([choice].flat().map(pick))]
  if (items.length > 1 && !isMultiple) throw refuse('this question takes one choice')

  if (text === undefined) {
    const field = items.find(isField)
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
      ? [first].find((each) => each.takesText === true || takesRemark(each))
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

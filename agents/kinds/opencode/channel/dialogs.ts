// Words the service's permission requests and forms as dialogs, and answers as its replies.
import {
  commandCall,
  fieldAt,
  listAt,
  otherCall,
  patchCall,
  permission,
  show,
  textAt,
  type Ask,
  type Call,
  type Option,
  type Question,
  type Reply,
} from '../../../channels/index.js'

const ONCE = 'Allow once'
const ALWAYS = 'Always allow'
const REJECT: Option = { label: 'Reject', refuses: true, takesRemark: true }

/** `message` is the one with the tool call. The request itself has a command only in pieces. */
export function permissionAsk(request: unknown, message: unknown, folder?: string): Ask {
  const [action = '', resources] = [textAt(request, 'action'), listAt(request, 'resources')]
  const use = listAt(message, 'content').find(
    (part) => textAt(part, 'id') === textAt(request, 'source', 'id'),
  )
  const call = callOf(request, use, folder)
  const saved = listAt(request, 'save').map(show).join(', ')
  const options = [{ label: ONCE }, ...(saved ? [{ label: ALWAYS, detail: saved }] : []), REJECT]
  // A command may first need leave for something else, such as a folder.
  const isPlain = call && ['shell', 'edit'].includes(action)
  const why = isPlain ? undefined : `It needs ${action}: ${resources.map(show).join(', ')}`
  const id = textAt(request, 'id') ?? ''
  return { id, call, isCut: !call || undefined, questions: permission(call, options, why) }
}

export function decisionFor([reply]: readonly Reply[]) {
  const [label] = reply?.labels ?? []
  if (label === ONCE) return { decision: 'once' }
  return label === ALWAYS ? { decision: 'always' } : { decision: 'reject', message: reply?.text }
}

/** Only a form of plain choices is understood. */
export function formAsk(form: unknown): Ask {
  const fields = listAt(form, 'fields')
  const isPlain = (field: unknown) =>
    ['string', 'multiselect'].includes(textAt(field, 'type') ?? '') && !fieldAt(field, 'when')
  const id = textAt(form, 'id') ?? ''
  if (textAt(form, 'metadata', 'kind') === 'question' && fields.length > 0 && fields.every(isPlain))
    return { id, questions: fields.map(toQuestion) }
  const text = textAt(form, 'title') ?? 'It shows a form.'
  return { id, questions: [{ text, options: [] }], unanswerable: 'keyboard' }
}

export function answerFor(form: unknown, replies: readonly Reply[]) {
  const pairs = listAt(form, 'fields').map((field, at) => {
    const { labels = [], text = [] } = replies[at] ?? {}
    const chosen = listAt(field, 'options').filter((each) => labels.includes(labelOf(each)))
    const values = [chosen.map((each) => show(fieldAt(each, 'value'))), text].flat()
    const value = textAt(field, 'type') === 'multiselect' ? values : values.join(', ')
    return [textAt(field, 'key') ?? '', value] as const
  })
  return { answer: Object.fromEntries(pairs) }
}

function callOf(request: unknown, use: unknown, folder: string | undefined): Call | undefined {
  const files = listAt(request, 'metadata', 'files')
  const patches = files.flatMap((file) => textAt(file, 'patch') ?? [])
  if (patches.length > 0 && patches.length === files.length)
    return patchCall(
      files.map((file) => show(fieldAt(file, 'file'))),
      patches.join(''),
      folder,
    )
  const [tool, input] = [textAt(use, 'name'), fieldAt(use, 'state', 'input')]
  const command = tool === 'shell' && textAt(input, 'command')
  if (command) return commandCall(command, textAt(input, 'workdir') ?? folder)
  return tool === undefined ? undefined : otherCall(tool, input, folder)
}

function toQuestion(field: unknown): Question {
  const options: Option[] = listAt(field, 'options').map((each) => {
    return { label: labelOf(each), detail: textAt(each, 'description') }
  })
  if (fieldAt(field, 'custom') === true || options.length === 0)
    options.push({ label: 'Type your own answer', takesText: true })
  const multiple = textAt(field, 'type') === 'multiselect' || undefined
  return { text: textAt(field, 'description') ?? textAt(field, 'title') ?? '', options, multiple }
}

function labelOf(option: unknown): string {
  return textAt(option, 'label') ?? show(fieldAt(option, 'value'))
}

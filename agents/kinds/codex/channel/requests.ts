// Words the daemon's requests as dialogs, with the labels that Codex itself shows, and answers as results.
import { shellJoin } from 'gangway-mcp/program'
import {
  commandCall,
  fieldAt,
  listAt,
  permission,
  questionsIn,
  show,
  textAt,
  type Ask,
  type Call,
  type Option,
  type Reply,
} from '../../../channels/index.js'
import type { Message } from './daemon.js'

const COMMAND = 'item/commandExecution/requestApproval'
export const EDIT = 'item/fileChange/requestApproval'
const QUESTION = 'item/tool/requestUserInput'
const OTHER_ANSWER = 'None of the above'
const WRAPPER = /^\S*\b(?:ba|z|da)?sh -l?c (?=\S)/
const QUOTED = /'([^']*)'|"((?:[^"\\]|\\[^])*)"|\\([^])|([^\s'"\\]+)/gy

type Choice = Option & { decision: unknown }

const ONCE: Choice = { label: 'Yes, proceed', decision: 'accept' }
const REFUSE: Choice = {
  label: 'No, and tell Codex what to do differently',
  refuses: true,
  decision: 'cancel',
}

/** `logged` is the call that its log has under the request's `itemId`. */
export function askOf(request: Message, logged: Call | undefined): Ask {
  const { method, params } = request
  const id = ['itemId', 'approvalId', 'startedAtMs'].map((key) => show(fieldAt(params, key))).join()
  const why = textAt(params, 'reason') ?? textAt(params, 'message')
  const questions = method === QUESTION ? questionsOf(params) : []
  if (questions.length > 0) return { id, questions }
  const call = method === EDIT ? logged : commandIn(request)
  const options = choicesOf(request).map((each) => ({ ...each, decision: undefined }))
  if (options.length > 0)
    return { id, call, isCut: !call || undefined, questions: permission(call, options, why) }
  return { ...unknownAsk(id, why), call }
}

export function unknownAsk(id: string, text = 'It asks for something.'): Ask {
  return { id, questions: [{ text, options: [] }], unanswerable: 'keyboard' }
}

export function resultFor(request: Message, replies: readonly Reply[]) {
  if (request.method !== QUESTION) {
    const { decision } =
      choicesOf(request).find(({ label }) => label === replies[0]?.labels[0]) ?? REFUSE
    return { decision }
  }
  const answers = listAt(request.params, 'questions').map((question, at) => {
    const { labels = [], text } = replies[at] ?? {}
    const note = text === undefined ? [] : [labels.length > 0 ? `user_note: ${text}` : text]
    return [textAt(question, 'id') ?? '', { answers: [...labels, ...note] }] as const
  })
  return { answers: Object.fromEntries(answers) }
}

/** None for a secret, which must not pass through a gateway that keeps an audit log. */
function questionsOf(params: unknown) {
  if (listAt(params, 'questions').some((each) => fieldAt(each, 'isSecret') === true)) return []
  return questionsIn(params, OTHER_ANSWER).map((question) => {
    return {
      ...question,
      options: question.options.map((each) => ({ ...each, takesRemark: true })),
    }
  })
}

/** None for a request that is not understood. One for more than its command, such as a host, is not. */
function choicesOf({ method, params }: Message): Choice[] {
  const has = (key: string) => (fieldAt(params, key) ?? undefined) !== undefined
  if (['grantRoot', 'networkApprovalContext', 'additionalPermissions'].some(has)) return []
  if (method === EDIT) {
    const label = "Yes, and don't ask again for these files"
    return [ONCE, { label, decision: 'acceptForSession' }, REFUSE]
  }
  if (method !== COMMAND || (textAt(params, 'kind') ?? 'command') !== 'command') return []
  const lasting = listAt(params, 'availableDecisions').flatMap((decision) => {
    const start = listAt(decision, 'acceptWithExecpolicyAmendment', 'execpolicy_amendment')
    const words = shellJoin(start.map(show))
    if (!words || words.includes('\n')) return []
    return { label: `Yes, and don't ask again for commands that start with \`${words}\``, decision }
  })
  return [ONCE, ...lasting, REFUSE]
}

function commandIn({ method, params }: Message): Call | undefined {
  const line = method === COMMAND ? textAt(params, 'command') : undefined
  return line === undefined ? undefined : commandCall(unwrap(line), textAt(params, 'cwd'))
}

/** The script in `bash -lc 'SCRIPT'`, as the model wrote it. Any other line stays as it is. */
export function unwrap(line: string): string {
  const word = line.replace(WRAPPER, '')
  const pieces = [...word.matchAll(QUOTED)]
  if (word === line || pieces.map(([whole]) => whole).join('') !== word) return line
  const unquoted = pieces.map(
    ([, single, double, escaped, bare]) =>
      single ?? double?.replace(/\\([$`"\\])/g, '$1') ?? escaped ?? bare,
  )
  return unquoted.join('')
}

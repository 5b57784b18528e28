// Words a call as a dialog, and an answer as the decision that Claude Code takes from a hook.
import { resolve } from 'node:path'
import {
  fieldAt,
  isObject,
  listAt,
  permission,
  planCall,
  questionsIn,
  show,
  textAt,
  usualCall,
  type Ask,
  type Call,
  type Option,
  type Reply,
} from '../../../channels/index.js'

const ONCE = 'Yes'
const ALWAYS = 'Yes, and don’t ask again'
const REFUSALS: Option[] = [
  { label: 'No', refuses: true, takesRemark: true },
  { label: 'Tell Claude what to change', refuses: true, takesText: true },
]
const DOES = new Map<string, 'command' | 'edit'>([
  ['Bash', 'command'],
  ['Write', 'edit'],
  ['Edit', 'edit'],
  ['MultiEdit', 'edit'],
])

export interface ToolUse {
  tool: string
  input: unknown
  folder: string | undefined
}

export function toolUseIn(hookInput: unknown): ToolUse {
  const [tool = 'A tool', folder] = [textAt(hookInput, 'tool_name'), textAt(hookInput, 'cwd')]
  return { tool, input: fieldAt(hookInput, 'tool_input'), folder }
}

/** Undefined for a question, which asks for no permission. */
export function callOf({ tool, input, folder }: ToolUse): Call | undefined {
  if (tool === 'AskUserQuestion') return undefined
  const plan = tool === 'ExitPlanMode' && textAt(input, 'plan')
  if (plan) return planCall(plan)
  // Its log has a path as the model wrote it, and a hook is given the whole one.
  const path = textAt(input, 'file_path')
  const whole =
    isObject(input) && path && folder ? { ...input, file_path: resolve(folder, path) } : input
  return usualCall(tool, DOES.get(tool), whole, folder)
}

/** Only with the hook's input can it be answered, and only then has a permission any options. */
export function dialogOf(use: ToolUse, hookInput?: unknown): Pick<Ask, 'questions' | 'call'> {
  const call = callOf(use)
  if (!call) return { questions: questionsIn(use.input, hookInput ? 'Type something' : undefined) }
  const rules = lastingRules(hookInput)
  const always = rules.length > 0 ? [{ label: ALWAYS, detail: rules.map(describe).join('; ') }] : []
  const options = hookInput ? [{ label: ONCE }, ...always, ...REFUSALS] : []
  const place = fieldAt(use.input, 'dangerouslyDisableSandbox')
    ? 'It would run outside the sandbox.'
    : []
  const why = [place, textAt(use.input, 'description') ?? []].flat().join(' ')
  return { call, questions: permission(call, options, why) }
}

export function decisionFor(hookInput: unknown, replies: readonly Reply[]) {
  const { tool, input } = toolUseIn(hookInput)
  const given = isObject(input) ? input : {}
  if (tool === 'AskUserQuestion') {
    const answers = questionsIn(input).map(({ text }, at) => {
      const { labels = [], text: words = [] } = replies[at] ?? {}
      return [text, [labels, words].flat().join(', ')] as const
    })
    return { behavior: 'allow', updatedInput: { ...given, answers: Object.fromEntries(answers) } }
  }
  const { labels: [label] = [], text } = replies[0] ?? {}
  if (label === ALWAYS) return { behavior: 'allow', updatedPermissions: lastingRules(hookInput) }
  // For a plan, a bare allow is ignored.
  if (label === ONCE)
    return { behavior: 'allow', updatedInput: tool === 'ExitPlanMode' ? given : undefined }
  // As at the keyboard, a refusal with no words stops the turn.
  return { behavior: 'deny', message: text ?? 'The user refused.', interrupt: text === undefined }
}

/** Its suggestions also include changes of mode, which would allow much more than this call. */
function lastingRules(hookInput: unknown): unknown[] {
  return listAt(hookInput, 'permission_suggestions').filter(
    (each) => textAt(each, 'type') === 'addRules' && textAt(each, 'behavior') === 'allow',
  )
}

function describe(suggestion: unknown): string {
  const rules = listAt(suggestion, 'rules').map(
    (rule) => `${show(fieldAt(rule, 'toolName'))}(${textAt(rule, 'ruleContent') ?? '*'})`,
  )
  const isBrief = textAt(suggestion, 'destination') === 'session'
  return `${rules.join(', ')}, ${isBrief ? 'in this session' : 'from now on'}`
}

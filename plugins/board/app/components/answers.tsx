// The controls that answer a need.
import { useState } from 'preact/hooks'
import { CallError, failureOf, useDraft, useHost } from '../host.js'
import { sendTask, unconfirmed } from '../sending.js'
import type { Approval, Need, Option } from '../tools.js'
import { revealed } from '../words.js'
import { ActionButton, type Action } from './action.js'
import { Advice, Notice } from './display.js'
import { TextBox } from './text-box.js'

interface Props {
  need: Need
  action: Action
}

/** The options of a dialog in a terminal. None is made to stand out: the first may be "always". */
export function PaneAnswer({ need, questionId, action }: Props & { questionId: string }) {
  const { call, may, chat } = useHost()
  const { computer, paneId, options = [], multiple, unseen } = need
  const [ticked, setTicked] = useState<string[]>([])
  const draft = useDraft(`answer ${computer} ${paneId ?? need.agentId ?? ''}`)
  const choices = options.filter(({ takesText }) => !takesText)
  const free = options.find(({ takesText }) => takesText)
  const typed = {
    choice: free && (multiple ? [...ticked, free.label] : free.label),
    text: draft.text,
  }

  async function answer(input: { choice?: string | string[]; text?: string; acceptCut?: true }) {
    const { outcome } = await call('answer_pane', { computer, questionId, ...input }).catch(
      explainChange,
    )
    if (outcome !== 'answered') throw unconfirmed('The answer was given.')
    if (input.text) draft.sent()
    const given = input.text ? [...ticked, input.text] : [input.choice].flat()
    return `Answered: ${given.join(', ')}`
  }
  const mayAllowUnseen = ({ refuses }: Option) => unseen === true && !refuses
  function confirmationOf(option: Option) {
    if (mayAllowUnseen(option))
      return { title: 'Allow it without seeing all of it?', text: option.label, yes: 'Allow' }
    // A chat may run a view's call without asking anyone.
    return chat && { title: 'Send this answer?', text: option.label, yes: 'Send' }
  }
  const toggle = (label: string) =>
    setTicked(ticked.includes(label) ? ticked.filter((each) => each !== label) : [...ticked, label])

  if (!may('answer_pane'))
    return <p class="meta">Options: {options.map(({ label }) => label).join(' · ')}</p>
  return (
    <div class="options">
      {choices.map((option) =>
        multiple ? (
          <label class="tick option">
            <input
              type="checkbox"
              checked={ticked.includes(option.label)}
              onChange={() => toggle(option.label)}
            />
            <OptionText {...option} />
          </label>
        ) : (
          <ActionButton
            class="option"
            action={action}
            confirm={confirmationOf(option)}
            work={() =>
              answer({ choice: option.label, acceptCut: mayAllowUnseen(option) || undefined })
            }
          >
            <OptionText {...option} />
          </ActionButton>
        ),
      )}
      {multiple && (
        <button
          class="primary"
          disabled={ticked.length === 0}
          aria-disabled={action.busy}
          onClick={() =>
            action.run(() => answer(free && draft.text.trim() ? typed : { choice: ticked }))
          }
        >
          Answer
        </button>
      )}
      {(free ?? options.length === 0) && (
        <TextBox
          label={free?.label ?? 'Type an answer'}
          draft={draft}
          busy={action.busy}
          onSend={() => action.run(() => answer(typed))}
        />
      )}
    </div>
  )
}

/** A dialog that only the agent's own keyboard can answer, with the way to change that if there is one. */
export function Unanswerable({ need: { computer, options = [], unanswerable }, action }: Props) {
  const { call, may } = useHost()
  async function setUp() {
    await call('set_up_agents', { computer })
    return 'Done. Its next prompts can be answered here.'
  }
  return (
    <>
      {options.length > 0 && (
        <p class="meta">Options: {options.map(({ label }) => label).join(' · ')}</p>
      )}
      <Notice>
        Answer this one in the agent’s own window.
        {unanswerable === 'setup' &&
          ' With a hook in its settings, later ones can be answered from Gangway.'}
      </Notice>
      {unanswerable === 'setup' && may('set_up_agents') && (
        <ActionButton action={action} work={setUp}>
          Set up the hook
        </ActionButton>
      )}
    </>
  )
}

function OptionText({ label, detail }: Option) {
  return (
    <span>
      {revealed(label)}
      {detail && <small>{revealed(detail)}</small>}
    </span>
  )
}

function explainChange(error: unknown): never {
  const { code } = failureOf(error)
  if (code !== 'QUESTION_CHANGED') throw error
  const problem = 'The question changed before your answer arrived, so nothing was typed.'
  throw new CallError({ code, problem, fix: 'Read the new one.' })
}

/** Answers a question with a task. */
export function Reply({ need, agent, action }: Props & { agent: string }) {
  const host = useHost()
  const { id, computer, taskId } = need
  const draft = useDraft(`reply ${computer} ${agent} ${taskId ?? ''}`)
  async function send() {
    const outcome = await sendTask(host, { computer, agent, replyTo: taskId ?? id }, draft.text)
    draft.sent()
    return outcome
  }
  return (
    <TextBox
      label={`Reply to ${need.agent ?? agent}`}
      draft={draft}
      busy={action.busy}
      onSend={() => action.run(send)}
    />
  )
}

/** There is nothing to press until the whole input is on the screen. */
export function ApprovalAnswer({ approval, action }: { approval?: Approval; action: Action }) {
  const { call } = useHost()
  if (!approval) return <p class="loading">Loading the call…</p>
  const decide = (tool: 'approve' | 'deny', outcome: string) => async () => {
    await call(tool, { id: approval.id })
    return outcome
  }
  return (
    <>
      {approval.reason && (
        <p class="meta">
          <Advice text={revealed(approval.reason)} />
        </p>
      )}
      <dl class="quoted">
        {Object.entries(approval.arguments).map(([name, value]) => (
          <div>
            <dt>{revealed(name)}</dt>
            <dd>{revealed(typeof value === 'string' ? value : JSON.stringify(value, null, 2))}</dd>
          </div>
        ))}
      </dl>
      <div class="buttons fill">
        <ActionButton action={action} work={decide('deny', 'Denied.')}>
          Deny
        </ActionButton>
        <ActionButton class="primary" action={action} work={decide('approve', 'Approved, once.')}>
          Approve
        </ActionButton>
      </div>
    </>
  )
}

import { GangwayError, toolAdvice, type Advice } from 'gangway-mcp/plugin'
import type { Snapshot } from '../protocol.js'
import type { Agent } from '../screen/rules.js'

export const PANE_LOCKED = new GangwayError(
  'PANE_LOCKED',
  'Nothing was sent: input to this pane is turned off in tmux.',
  'A person can turn it on with `tmux select-pane -e`.',
)

export function blocked(name: string, question: string): GangwayError {
  return new GangwayError(
    'PANE_BLOCKED',
    `Nothing was sent: ${name} is blocked on a question, and a message is no answer to it.\n\n${question}\n\n`,
    [
      'It must be answered first.',
      toolAdvice('answer_pane', 'Use answer_pane, with the questionId that list_panes gives.'),
    ],
  )
}

/** Why no message may be typed into a pane, if there is a reason. */
export function refusal(
  { reading, readsKeys, takesInput }: Snapshot,
  agent: Agent | undefined,
): GangwayError | undefined {
  const refuse = (code: string, problem: string, fix: Advice) =>
    new GangwayError(code, `Nothing was sent: ${problem}`, fix)
  if (!agent) {
    return refuse(
      'NO_AGENT',
      'no agent is in the foreground of this pane, and a shell would run the message.',
      'Call list_panes to find a pane with an agent.',
    )
  }
  const { name } = agent
  const { state, evidence, dialog, composer } = reading
  if (state === 'blocked') {
    return blocked(name, dialog?.text ?? '')
  }
  if (state === 'unknown' || !composer) {
    const why = state === 'unknown' ? evidence : 'its prompt is not on the screen'
    return refuse(
      'PANE_UNKNOWN',
      `it is unknown whether ${name} can take a message, as ${why}.`,
      'Look with read_pane, and try again later. The owner can add rules under tools-panes.agents.',
    )
  }
  // Under `PROGRAM update`, the screen and title may still be those of the session before. What such a
  // program leaves unread goes to the shell, which would run each line.
  if (agent.multiline && !readsKeys) {
    return refuse(
      'PANE_UNKNOWN',
      `${name} is not reading the keyboard, so its prompt may be left from an earlier run.`,
      'Look with read_pane, and try again later.',
    )
  }
  if (composer.draft) {
    return refuse(
      'PANE_HAS_DRAFT',
      `${name} holds a draft that has not been sent, and the message would be joined to it.`,
      [
        'A person must send or clear it first. read_pane shows it.',
        toolAdvice('answer_pane', 'Or send this again with replaceDraft.'),
      ],
    )
  }
  return takesInput ? undefined : PANE_LOCKED
}

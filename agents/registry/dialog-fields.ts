// How a dialog is shown, in every result and need.
import { Type } from 'gangway-mcp/plugin'
import { ACTIONS } from '../channels/contract.js'
import type { OpenQuestion } from './state/question.js'

const Text = Type.Optional(Type.String())
const Flag = Type.Optional(Type.Boolean())

export const UNANSWERABLE = {
  keyboard: 'It can be answered only at the agent’s own keyboard.',
  setup:
    'It can be answered only at the agent’s own keyboard. Once the owner has run `gangway agents setup`, later ones can be answered from here.',
}

export const DIALOG_FIELDS = {
  questionId: Text,
  options: Type.Optional(
    Type.Array(Type.Object({ label: Type.String(), detail: Text, takesText: Flag, refuses: Flag })),
  ),
  multiple: Type.Optional(Type.Boolean({ description: 'Several options may be chosen.' })),
  request: Type.Optional(
    Type.Object(
      {
        kind: Type.Enum(['command', 'edit', 'plan', 'other']),
        text: Type.String(),
        folder: Text,
        cut: Flag,
      },
      { description: 'Exactly what would be allowed.' },
    ),
  ),
  unseen: Type.Optional(Type.Boolean({ description: 'Allowing it takes acceptCut.' })),
  unanswerable: Type.Optional(Type.Enum(['keyboard', 'setup'])),
  advice: Text,
}

export function dialogFields(question: OpenQuestion) {
  const { questionId, multiple, request, isUnseen: unseen, unanswerable } = question
  const options = question.options.map(({ label, detail, takesText, refuses }) => {
    return { label, detail, takesText, refuses: unseen && refuses }
  })
  const advice = unanswerable && UNANSWERABLE[unanswerable]
  return { questionId, options, multiple, request, unseen, unanswerable, advice }
}

/** The ways in which an agent can be steered. */
export const May = Type.Array(Type.Enum([...ACTIONS, 'task']))

import { DIALOG_FIELDS, May, STATES } from 'gangway-mcp/agents'
import { Type, type Computer, type Static } from 'gangway-mcp/plugin'

const Text = Type.Optional(Type.String())
const SeenAt = Type.Optional(
  Type.String({ description: 'Its computer is away. This is as of then.' }),
)
const OPEN = { additionalProperties: true }

const Need = Type.Object(
  {
    id: Type.String(),
    kind: Type.Enum(['question', 'failed', 'stuck', 'approval']),
    computer: Type.String(),
    summary: Type.String(),
    since: Type.String(),
    agent: Text,
    agentId: Text,
    program: Text,
    folder: Text,
    paneId: Text,
    taskId: Text,
    job: Text,
    approvalId: Text,
    question: Text,
    cut: Type.Optional(Type.Boolean({ description: 'The question is only part of the text.' })),
    ...DIALOG_FIELDS,
    requestLeftOut: Type.Optional(Type.Boolean()),
    guessed: Type.Optional(
      Type.Boolean({ description: 'A message that only looks like a question.' }),
    ),
    url: Text,
    seenAt: SeenAt,
  },
  OPEN,
)

const ShownAgent = Type.Object({
  id: Type.String(),
  name: Type.String(),
  source: Type.String({ description: '`pane` for an agent in a terminal whose log is not known.' }),
  computer: Type.String(),
  state: Type.Enum(STATES),
  lastActiveAt: Type.Union([Type.String(), Type.Null()]),
  lastMessage: Text,
  lastAction: Text,
  paneId: Text,
  program: Text,
  folder: Text,
  may: May,
  // Of a blocked agent whose need has been dismissed.
  question: Text,
  ...DIALOG_FIELDS,
  seenAt: SeenAt,
})
export type ShownAgent = Static<typeof ShownAgent>

export const Overview = Type.Object({
  paused: Type.Optional(Type.Boolean({ description: 'The owner has stopped all acting.' })),
  needs: Type.Array(Need),
  may: Type.Optional(Type.Array(Type.String(), { description: 'Your tools for acting on needs.' })),
  agents: Type.Array(ShownAgent),
  quiet: Type.Integer({ description: 'How many agents are left out.' }),
  leftOut: Type.Optional(
    Type.Object(
      { needs: Type.Integer(), jobs: Type.Integer() },
      { description: 'How many did not fit.' },
    ),
  ),
  jobs: Type.Array(
    Type.Object(
      {
        job: Type.String(),
        computer: Type.String(),
        tool: Type.String(),
        label: Type.String(),
        startedAt: Type.String(),
      },
      OPEN,
    ),
  ),
  computers: Type.Array(
    Type.Object({
      name: Type.String(),
      online: Type.Boolean(),
      lastSeenAt: Type.Union([Type.String(), Type.Null()]),
      note: Text,
    }),
  ),
  events: Type.Optional(
    Type.Array(
      Type.Object(
        {
          id: Type.Integer(),
          type: Type.String(),
          time: Type.String(),
          computer: Text,
          summary: Type.String(),
        },
        OPEN,
      ),
    ),
  ),
  after: Type.String({ description: 'Pass it back to get what has happened since.' }),
  note: Text,
})
export type Overview = Static<typeof Overview>

/** When a computer that is away was last heard from. */
export function seenAt(computer: Computer | undefined): string | undefined {
  return computer?.online ? undefined : computer?.lastSeenAt
}

import { Type, type Static } from 'gangway-mcp/plugin'

const Strings = (description: string) => Type.Array(Type.String(), { default: [], description })
const VERDICTS = ['allow', 'ask', 'deny'] as const

const rules = {
  deny: Strings('Commands to refuse: a program, and words that are all among its arguments.'),
  ask: Strings('Commands that need the owner’s approval, written as for deny.'),
  allow: Strings('Commands that may run: the words that they start with.'),
  otherwise: Type.Optional(
    Type.Enum(VERDICTS, { description: 'For a command that no rule matches. Default: allow.' }),
  ),
  tools: Type.Record(Type.String(), Type.Enum(VERDICTS), {
    default: {},
    description: 'allow, ask or deny, for every call of a tool.',
  }),
}

const Names = (description: string) =>
  Type.Optional(Type.Array(Type.String(), { minItems: 1, description }))

export const options = Type.Object({
  ...rules,
  only: Type.Array(
    Type.Object({
      tokens: Names('Token names, token ids or sign-in addresses. Default: all.'),
      computers: Names('Default: all.'),
      ...rules,
    }),
    { default: [], description: 'More rules, which hold only for some tokens or computers.' },
  ),
})

export type Options = Static<typeof options>
export type Verdict = (typeof VERDICTS)[number]

export function strictest(verdicts: Verdict[]): Verdict | undefined {
  return VERDICTS.findLast((verdict) => verdicts.includes(verdict))
}

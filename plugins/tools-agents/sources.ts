import { BUILT_IN_KINDS, type AgentKind } from 'gangway-mcp/agents'
import { Type } from 'gangway-mcp/plugin'

const READABLE = BUILT_IN_KINDS.filter(({ logs }) => logs)

function optionsOf({ home }: AgentKind) {
  const moved =
    home?.variable && `${[`$${home.variable}`, home.inside ?? []].flat().join('/')} there, else `
  const description = `Its folder on the computer. Default: ${moved ?? ''}${home?.usual ?? ''}.`
  return Type.Optional(Type.Object({ dir: Type.Optional(Type.String({ description })) }))
}

export const SourcesOptions = Type.Object(
  Object.fromEntries(READABLE.map((kind) => [kind.name, optionsOf(kind)])),
  {
    description: 'The kinds of agent to read. Default: all of them, in their usual folders.',
    default: Object.fromEntries(READABLE.map(({ name }) => [name, {}])),
  },
)

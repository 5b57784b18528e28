// What the page knows of the kinds of agent. It names none itself.
import { programOf, type AgentKind } from 'gangway-mcp/agents'
import { Type, type Static } from 'gangway-mcp/plugin'

export const Kinds = Type.Array(
  Type.Object({
    name: Type.String(),
    title: Type.String(),
    program: Type.String(),
    canStart: Type.Boolean(),
    hasDesktop: Type.Boolean(),
  }),
)

export function describeKinds(kinds: readonly AgentKind[]): Static<typeof Kinds> {
  return kinds.map((kind) => ({
    name: kind.name,
    title: kind.title ?? kind.name,
    program: programOf(kind),
    canStart: kind.screen !== undefined,
    hasDesktop: kind.desktops !== undefined,
  }))
}

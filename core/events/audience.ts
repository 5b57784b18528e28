import type { Principal } from '../auth/caller.js'
import type { ToolRegistry } from '../tools/registry.js'

/** Who may see an event or a need, besides the owner: only callers who may use its computer, and… */
export interface Audience {
  /** …who may call this tool, which is the one that could have shown it to them… */
  tool?: string
  /** …and who have this id. */
  callerId?: string
}

/** An audience as it is stored. */
export interface AudienceColumns {
  computer: string | null
  tool: string | null
  callerId: string | null
}

export function visibleTo(caller: Principal, tools: ToolRegistry) {
  const permitted = new Set(tools.permitted(caller).map(({ tool }) => tool.name))
  return ({ computer, tool, callerId }: AudienceColumns): boolean =>
    caller.owner ||
    ((computer === null || caller.computers?.includes(computer) !== false) &&
      (tool === null || permitted.has(tool)) &&
      (callerId === null || callerId === caller.id))
}

import type { Computer } from 'gangway-mcp/plugin'

/** What other plugins find at `app.agents`. */
export interface Agents {
  /** By id or name; unless `exact`, also by a unique start of either. It looks only at `computers`. */
  find(
    agent: string,
    options: { computers: readonly Computer[]; exact: boolean },
  ): Promise<{ id: string; name: string; source: string; computer: Computer }>
}

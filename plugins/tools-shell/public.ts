import type { ToolContext } from 'gangway-mcp/plugin'
import type { requestFile } from './transfer/tools.js'

export type RequestFileTool = ReturnType<typeof requestFile>

export interface SharedFile {
  url: string
  size: number
  expiresAt: string
}

/** Does what `share_file` does, for the caller and the computer in `context`. The default life is an hour. */
export type ShareFile = (
  path: string,
  context: ToolContext,
  expiresMs?: number,
) => Promise<SharedFile>

declare module 'fastify' {
  interface FastifyInstance {
    /** Present if `tools-shell` is loaded. */
    shareFile?: ShareFile
  }
}

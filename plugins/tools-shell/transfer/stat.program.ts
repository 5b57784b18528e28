import { lstat, stat } from 'node:fs/promises'
import type { Program } from 'gangway-mcp/plugin'

export interface Found {
  path: string
  type: 'file' | 'folder' | 'other' | 'absent'
}

/** Unlike `files.scan`, this also sees a symbolic link that leads nowhere. */
export const run: Program<{ path: string; followLink: boolean }, Found> = async (
  input,
  context,
) => {
  const path = context.resolve(input.path)
  try {
    const stats = await (input.followLink ? stat : lstat)(path)
    if (stats.isDirectory()) return { path, type: 'folder' }
    return { path, type: stats.isFile() ? 'file' : 'other' }
  } catch (error) {
    if (!(error instanceof Error && 'code' in error && error.code === 'ENOENT')) throw error
    return { path, type: 'absent' }
  }
}

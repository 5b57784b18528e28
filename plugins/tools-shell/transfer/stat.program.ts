import { constants, existsSync } from 'node:fs'
import { access, lstat, stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import type { Program } from 'gangway-mcp/plugin'
import { hasCode } from '../refusal.js'

export interface Found {
  path: string
  type: 'file' | 'folder' | 'other' | 'absent'
  /** For a path that is absent, this is about the nearest folder above it. */
  isWritable: boolean
}

/** Unlike `files.scan`, this also sees a symbolic link that leads nowhere. */
export const run: Program<{ path: string; followLink: boolean }, Found> = async (
  input,
  context,
) => {
  const path = context.resolve(input.path)
  return { path, type: await typeOf(path, input.followLink), isWritable: await isWritable(path) }
}

async function typeOf(path: string, followLink: boolean): Promise<Found['type']> {
  try {
    const stats = await (followLink ? stat : lstat)(path)
    if (stats.isDirectory()) return 'folder'
    return stats.isFile() ? 'file' : 'other'
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return 'absent'
    throw error
  }
}

function isWritable(path: string): Promise<boolean> {
  if (!existsSync(path)) return isWritable(dirname(path))
  return access(path, constants.W_OK).then(
    () => true,
    () => false,
  )
}

// No agent documents the files that are read here, so whatever is missing or strange counts as unknown.
import { constants, open } from 'node:fs/promises'
import { escapeGlob, type ProgramContext } from 'gangway-mcp/program'

export type Machine = Pick<
  ProgramContext,
  'home' | 'env' | 'resolve' | 'glob' | 'processes' | 'openFiles' | 'inspect'
>

/** The first bytes of a file as text or, if `bytes` is negative, the last. */
export async function readPart(path: string, bytes: number): Promise<string> {
  // A pipe in its place must not hang the helper.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(() => undefined)
  if (!file) return ''
  try {
    const { size } = await file.stat()
    const buffer = Buffer.alloc(Math.min(Math.abs(bytes), size))
    const { bytesRead } = await file.read({
      buffer,
      position: bytes < 0 ? size - buffer.length : 0,
    })
    return buffer.toString('utf8', 0, bytesRead)
  } catch {
    return ''
  } finally {
    await file.close()
  }
}

export async function filesIn(folder: string, glob: string, machine: Machine): Promise<string[]> {
  const paths: string[] = []
  for await (const path of machine.glob(`${escapeGlob(folder)}/${glob}`)) paths.push(path)
  return paths
}

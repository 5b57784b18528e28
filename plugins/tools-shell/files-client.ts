import { ProgramClient } from 'gangway-mcp/program'
import type { run } from './files.program.js'

export const filesProgram = new ProgramClient<typeof run>(
  new URL('files.program.cjs', import.meta.url),
)

import { defineTool, Type } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import type { run } from './changes.program.js'

const program = new ProgramClient<typeof run>(new URL('changes.program.cjs', import.meta.url))
const DEADLINE_MS = 20_000
const MAX_CHARS = 100_000

const Changes = Type.Object({
  branch: Type.Optional(Type.String()),
  files: Type.Array(
    Type.Object({
      path: Type.String({ description: 'From the top of the repository.' }),
      change: Type.Enum(['added', 'changed', 'deleted']),
      diff: Type.Optional(Type.String({ description: 'Absent if there was no room: pass path.' })),
      note: Type.Optional(Type.String({ description: 'Why the diff is cut or absent.' })),
    }),
  ),
  total: Type.Integer(),
})

export const readChanges = defineTool({
  name: 'read_changes',
  title: 'Read a git folder’s changes',
  description: 'Gives what differs from the last commit in a git repository, new files included.',
  effect: 'read',
  ownerOnly: true,
  input: Type.Object({
    folder: Type.String({ minLength: 1, maxLength: 4096 }),
    path: Type.Optional(Type.String({ maxLength: 4096, description: 'Only this file.' })),
  }),
  output: Changes,
  run({ folder, path }, { computer, signal }) {
    const query = { folder, path, maxChars: MAX_CHARS }
    return program.call(computer, 'changes', query, { signal, timeoutMs: DEADLINE_MS })
  },
})

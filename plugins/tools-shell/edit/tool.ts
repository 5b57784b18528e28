import { defineTool, GangwayError, Type } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import { IfSha256, Path } from '../inputs.js'
import { namingLookAlike } from '../look-alike-paths.js'
import type { run } from './edit.program.js'

const program = new ProgramClient<typeof run>(new URL('edit.program.cjs', import.meta.url))

export const editFile = defineTool({
  name: 'edit_file',
  title: 'Edit a file',
  description:
    'Replaces exact text in a file and returns a diff. Each oldText must match once, unless replaceAll. Edits apply in order: all or none.',
  effect: 'control',
  input: Type.Object({
    path: Path,
    edits: Type.Array(
      Type.Object({
        oldText: Type.String({ minLength: 1 }),
        newText: Type.String(),
        replaceAll: Type.Optional(Type.Boolean()),
      }),
      { minItems: 1, maxItems: 100 },
    ),
    ifSha256: IfSha256,
  }),
  output: Type.Object({
    path: Type.String(),
    diff: Type.String(),
    sha256: Type.String({ description: 'Of the file as it now is.' }),
    replacements: Type.Integer(),
    note: Type.Optional(Type.String()),
  }),
  run({ path, edits, ifSha256 }, { computer }) {
    const idle = edits.findIndex(({ oldText, newText }) => oldText === newText)
    if (idle >= 0) {
      const problem = `Nothing was changed: edits.${idle} has the same oldText and newText.`
      throw new GangwayError('INVALID_ARGUMENTS', problem, 'Correct it, or leave it out.')
    }
    const edited = program.call(computer, 'edit', { path, edits, ifSha256 }, { acts: true })
    return namingLookAlike(computer, path, edited)
  },
})

// A plugin whose tool runs code of its own on the computer: duplicates.program.js, once it is bundled.
import fp from 'fastify-plugin'
import { defineTool, Type } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'

const MAX_FILES = 1000

// Only the program's type is imported. Its code is read from the bundle, and sent to the computer.
/** @type {ProgramClient<typeof import('./duplicates.program.js').run>} */
const program = new ProgramClient(new URL('duplicates.program.cjs', import.meta.url))

const findDuplicates = defineTool({
  name: 'find_duplicates',
  title: 'Find duplicate files',
  description: 'Names the files in one folder that have the same content, in groups.',
  effect: 'read',
  input: Type.Object({ folder: Type.String() }),
  output: Type.Object({ groups: Type.Array(Type.Array(Type.String())) }),
  run({ folder }, { computer, progress }) {
    const input = { folder, maxFiles: MAX_FILES }
    return program.call(computer, 'findDuplicates', input, {
      onEvent: ({ done, total }) => progress(`${done} of ${total} files`),
    })
  },
})

export default fp(async (app) => app.gangway.addTools([findDuplicates]), { name: 'duplicates' })

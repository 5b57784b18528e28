import { isAscii, isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import { readFile, realpath, stat } from 'node:fs/promises'
import { FileLock } from 'gangway-mcp/locks'
import { codeOf, defineProgram, GangwayError, type ProgramContext } from 'gangway-mcp/program'
import { applyEdits, MAX_FILE_BYTES, type Edit } from './apply.js'
import { diffOf } from './diff.js'

/** How often an edit starts again because another program wrote the file meanwhile. */
const ATTEMPTS = 3
const MIXED_ENCODINGS =
  'The file is not all UTF-8, but the new text was written as UTF-8. If the file has another encoding, such as Windows-1252, redo this edit with iconv.'

interface EditRequest {
  path: string
  edits: Edit[]
  ifSha256?: string
}

const lock = new FileLock()

export const run = defineProgram({ edit: editInTurn })

async function editInTurn(request: EditRequest, context: ProgramContext) {
  const path = context.resolve(request.path)
  // A diff, and the lines nearest to a miss, would show what the file holds.
  await context.checkRead(path)
  return lock.run(await realpath(path), async () => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await edit({ ...request, path }, context)
      } catch (error) {
        const mayRetry = codeOf(error) === 'FILE_CHANGED' && request.ifSha256 === undefined
        if (!mayRetry || attempt === ATTEMPTS) throw error
      }
    }
  })
}

async function edit({ path, edits, ifSha256 }: EditRequest, context: ProgramContext) {
  context.signal.throwIfAborted()
  if ((await stat(path)).size > MAX_FILE_BYTES) {
    const problem = `${path} is over the ${MAX_FILE_BYTES} bytes that edit_file takes.`
    throw new GangwayError('TOO_LARGE', problem, 'Use sed, with run_command.')
  }
  const original = await readFile(path)
  const found = createHash('sha256').update(original).digest('hex')
  if (ifSha256 !== undefined && ifSha256 !== found) {
    const problem = `${path} has changed since it was read, and was left as it is.`
    throw new GangwayError('FILE_CHANGED', problem, 'Read it again.')
  }
  const { content, changes, replacements } = await applyEdits(original, edits)
  const diff = diffOf(original, content, changes)
  const { sha256 } = await context.write(path, content, { ifExists: 'overwrite', ifSha256: found })
  const isMixed = edits.some(({ newText }) => !isAscii(Buffer.from(newText))) && !isUtf8(original)
  return { path, diff, sha256, replacements, note: isMixed ? MIXED_ENCODINGS : undefined }
}

import { randomBytes } from 'node:crypto'
import { constants, type Stats } from 'node:fs'
import * as fs from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import type { WriteOptions } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import { explain, unlessMissing } from '../failures.js'
import type { RequestContext } from '../machine.js'
import { requireOrdinaryFile } from './open-file.js'

const MAX_LINKS = 40

export async function write(request: InputOf<'write'>, { machine }: RequestContext) {
  const path = machine.resolve(request.path)
  const { ifExists = 'fail', mode } = request
  if (request.path.endsWith('/')) {
    const problem = `${request.path} ends in a slash, so it names a folder.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Add the file’s name.')
  }
  const content = Buffer.from(request.base64, 'base64')
  try {
    const target = await followLinks(path)
    const existing = await unlessMissing(fs.stat(target))
    if (existing) requireOrdinaryFile(path, existing)
    if (existing && ifExists === 'fail') throw alreadyExists(path)
    // A rename would replace a file that its mode protects.
    if (existing) await fs.access(target, constants.W_OK)
    await fs.mkdir(dirname(target), { recursive: true })
    if (ifExists === 'append') await fs.appendFile(target, content, { mode, flush: true })
    else await writeAtomically(target, content, existing, request)
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? alreadyExists(path) : explain(error, path)
  }
  return { path }
}

/** A reader sees the old content or the new, never a part. */
async function writeAtomically(
  target: string,
  content: Buffer,
  existing: Stats | undefined,
  { ifExists, mode }: WriteOptions,
): Promise<void> {
  const staged = join(dirname(target), `.gangway-${randomBytes(8).toString('hex')}.tmp`)
  try {
    await fs.writeFile(staged, content, { flag: 'wx', mode: existing ? 0o600 : mode, flush: true })
    if (existing) {
      // Only root can give a file away. Anyone else ends up owning it, as with any editor.
      await fs.chown(staged, existing.uid, existing.gid).catch(() => undefined)
      await fs.chmod(staged, existing.mode)
    }
    await (ifExists === 'overwrite' ? fs.rename(staged, target) : placeIfAbsent(staged, target))
  } finally {
    await fs.rm(staged, { force: true })
  }
}

/** Unlike a rename, a link fails if somebody has made the file since we looked. */
async function placeIfAbsent(staged: string, target: string): Promise<void> {
  try {
    await fs.link(staged, target)
  } catch (error) {
    // FAT and many mounted drives have no hard links.
    if (!['EPERM', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error) ?? '')) throw error
    await fs.rename(staged, target)
  }
}

/** Where a chain of links ends, even if nothing is there yet. */
async function followLinks(start: string): Promise<string> {
  let path = start
  for (let links = 0; links < MAX_LINKS; links++) {
    if (!(await unlessMissing(fs.lstat(path)))?.isSymbolicLink()) break
    path = resolve(await fs.realpath(dirname(path)), await fs.readlink(path))
  }
  return path
}

function alreadyExists(path: string): GangwayError {
  const fix = 'Set ifExists to overwrite or append, or choose another path.'
  return new GangwayError('FILE_EXISTS', `${path} already exists, and was left as it is.`, fix)
}

import { posix } from 'node:path'
import type { Readable } from 'node:stream'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import { filesProgram } from '../files-client.js'
import { refuseLookAlike } from '../look-alike-paths.js'
import type { UploadTerms } from './links.js'

const MAX_NAME_BYTES = 255

type Destination = Omit<UploadTerms, 'kind'>

/** Whether `given` names a folder or a file, which need not exist yet. Throws if nothing could be saved there. */
export async function findDestination(
  computer: Computer,
  given: string,
  ifExists: Destination['ifExists'],
): Promise<Destination> {
  const { path, type, isWritable } = await filesProgram.call(computer, 'inspect', {
    path: given,
    followLink: true,
  })
  if (type === 'absent') await refuseLookAlike(computer, path)
  const isFolder = type === 'folder'
  if (!isFolder && given.endsWith('/')) {
    throw new GangwayError('NOT_FOUND', `There is no folder ${path}.`, 'Make it, or name a file.')
  }
  if (type === 'file' && ifExists === 'fail') {
    const fix = 'Set ifExists to overwrite, or choose another path.'
    throw new GangwayError('FILE_EXISTS', `${path} already exists, and was left as it is.`, fix)
  }
  if (type === 'other') {
    const problem = `${path} is a pipe, socket or device.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Name an ordinary file, or a folder.')
  }
  if (!isWritable) {
    const fix = 'Check its owner and mode, or choose another place.'
    throw new GangwayError('PERMISSION_DENIED', `This user cannot write to ${path}.`, fix)
  }
  return { path, isFolder, ifExists }
}

/** Where an upload goes. A shell, an editor or an agent may run what a hidden file in that folder says. */
export function pathForUpload(computer: Computer, destination: Destination, givenName: string) {
  if (!destination.isFolder || !plainName(givenName).startsWith('.'))
    return pathFor(computer, destination, givenName)
  const problem = 'This link takes no name that starts with a dot.'
  throw new GangwayError('INVALID_ARGUMENTS', problem, 'Choose another name.')
}

/** A name may come from a stranger's browser, so it cannot lead out of the folder or hide its start. */
const plainName = (given: string) =>
  given.replace(/^.*[/\\]/s, '').replace(/[\p{Cc}\p{Bidi_Control}]/gu, '')

/** Where a file of this name goes. */
export async function pathFor(
  computer: Computer,
  { path: folder, isFolder, ifExists }: Destination,
  givenName: string,
): Promise<string> {
  if (!isFolder) return folder
  const name = plainName(givenName)
  if (['', '.', '..'].includes(name) || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    const problem = `The file needs a name, of ${MAX_NAME_BYTES} bytes at most.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Put it at the end of the link.')
  }
  const path = posix.join(folder, name)
  const { type } = await filesProgram.call(computer, 'inspect', { path, followLink: false })
  // Writing would follow a symbolic link, to anywhere.
  if (type === 'absent' || (type === 'file' && ifExists === 'overwrite')) return path
  const problem = `The folder already has something named ${name}.`
  throw new GangwayError('FILE_EXISTS', problem, 'Choose another name.')
}

export interface Copied {
  path: string
  bytes: number
  sha256: string
}

/** As `writeStream`, but if contact is lost before the last byte has gone, it knows that nothing was saved. */
export async function deliver(
  computer: Computer,
  path: string,
  bytes: Readable,
  options: Parameters<Computer['files']['writeStream']>[2],
): Promise<Copied> {
  try {
    return await computer.files.writeStream(path, bytes, options)
  } catch (error) {
    const isUnsure = error instanceof GangwayError && error.code === 'OUTCOME_UNKNOWN'
    if (!isUnsure || bytes.readableEnded) throw error
    const problem = `Contact with "${computer.name}" was lost, so ${path} was not written.`
    throw new GangwayError('COMPUTER_OFFLINE', problem, 'Try again once it is back.')
  }
}

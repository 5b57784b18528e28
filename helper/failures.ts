import {
  cancelled,
  codeOf,
  GangwayError,
  messageOf,
  toolAdvice,
  type Advice,
} from '../protocol/errors.js'
import { platform } from './platform/index.js'

const CHECK_PATH = toolAdvice('list_dir', 'Check the path with list_dir.')
const SYSTEM_ERRORS: Record<string, [code: string, problem: string, fix: Advice] | undefined> = {
  ENOENT: ['NOT_FOUND', 'does not exist', CHECK_PATH],
  ENOTDIR: ['NOT_FOUND', 'is not a folder, or lies under a file', CHECK_PATH],
  EISDIR: [
    'INVALID_ARGUMENTS',
    'is a folder',
    toolAdvice('list_dir', 'Name a file, or use list_dir.', 'Name a file.'),
  ],
  EEXIST: ['FILE_EXISTS', 'already exists', 'Choose another path.'],
  ELOOP: ['INVALID_ARGUMENTS', 'is a link that cannot be followed', 'Name the file itself.'],
  ENAMETOOLONG: ['INVALID_ARGUMENTS', 'is too long a name', 'Shorten it.'],
  EACCES: ['PERMISSION_DENIED', 'is closed to this user', 'Check its owner and mode.'],
  EPERM: [
    'PERMISSION_DENIED',
    'is closed to this user',
    `Check its owner and mode.${platform.deniedAdvice}`,
  ],
  ETXTBSY: [
    'PERMISSION_DENIED',
    'is a program that is running',
    'Stop it, or remove the file first.',
  ],
  EROFS: ['PERMISSION_DENIED', 'is on a read-only file system', 'Choose another place.'],
  ENOSPC: ['DISK_FULL', 'cannot be written: the disk is full', 'Free some space.'],
  EDQUOT: ['DISK_FULL', 'cannot be written: the disk quota is spent', 'Free some space.'],
}

/** Turns whatever an operation threw into an error that names the cause and the next step. */
export function explain(error: unknown, path?: string): GangwayError {
  if (error instanceof GangwayError) return error
  if (error instanceof Object && 'code' in error && 'problem' in error && 'fix' in error)
    return new GangwayError(String(error.code), String(error.problem), String(error.fix))
  if (error instanceof Error && error.name === 'AbortError') return cancelled()
  const systemCode = codeOf(error) ?? ''
  if (systemCode === 'ERR_INVALID_ARG_VALUE') {
    const problem = 'A path, argument or variable is empty or holds a NUL character.'
    return new GangwayError('INVALID_ARGUMENTS', problem, 'Correct it and try again.')
  }
  if (systemCode === 'E2BIG') {
    const problem = 'An argument or variable is over the system’s limit of 128 kB.'
    return new GangwayError('INVALID_ARGUMENTS', problem, 'Send long text through stdin.')
  }
  const known = SYSTEM_ERRORS[systemCode]
  if (!known) {
    const problem = `The computer answered: ${messageOf(error)}.`
    return new GangwayError(
      'FAILED',
      problem,
      toolAdvice('status', 'Check its state with status, then try again.', 'Try again.'),
    )
  }
  const [code, problem, fix] = known
  const subject =
    path ?? (error instanceof Error && 'path' in error ? String(error.path) : 'A file')
  return new GangwayError(code, `${subject.slice(0, 500)} ${problem}.`, fix)
}

/** Gives undefined where `work` fails because a path does not exist. */
export async function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined
    throw error
  }
}

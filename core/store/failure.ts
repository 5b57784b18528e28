import { codeOf, GangwayError, messageOf } from '../../protocol/errors.js'

/** Explains an error of SQLite's that is the fault of the disk or the file, and not of a query. */
export function explainStoreError(error: unknown): GangwayError | undefined {
  const failed = (problem: string, fix: string) =>
    Object.assign(new GangwayError('STORE_FAILED', problem, fix), { cause: error })
  const [, kind] = /^SQLITE_([A-Z]+)/.exec(codeOf(error) ?? '') ?? []
  switch (kind) {
    case 'BUSY':
      return failed(
        'Another process holds a write lock on the gateway’s database.',
        'Close whatever has gangway.db open, such as a sqlite3 shell or a backup.',
      )
    case 'FULL':
      return failed(
        'The gateway’s disk is full.',
        'Free some space on the disk that holds dataDir.',
      )
    case 'IOERR':
    case 'READONLY':
      return failed(
        `The gateway’s database cannot be written to its disk: ${messageOf(error)}.`,
        'Check that the disk that holds dataDir is not full or read-only, and that this user owns the folder.',
      )
    case 'CORRUPT':
    case 'NOTADB':
      return failed(
        `The gateway’s database is damaged: ${messageOf(error)}.`,
        'Stop the gateway, and restore gangway.db in dataDir from a backup. Or move it away, and make tokens and enrol computers again.',
      )
    default:
      return undefined
  }
}

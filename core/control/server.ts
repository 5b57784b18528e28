import { once } from 'node:events'
import { chmodSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import Sqlite from 'better-sqlite3'
import type { Core } from '../core.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { perform } from './actions.js'
import { openSocketPath } from './socket.js'

/** Answers the command line on a socket in the data folder, which only its owner can enter. */
export async function serveControl(core: Core): Promise<{ close(): void }> {
  const lock = lockDataFolder(core.config.dataDir)
  const server = createServer((request, response) => {
    const closed = new AbortController()
    response.on('close', () => closed.abort())
    void json(request)
      .then(async (input) => ({
        result: await perform(core, request.url?.slice(1) ?? '', input, closed.signal),
      }))
      .catch((error: unknown) => {
        const { code, problem, fix } =
          error instanceof GangwayError ? error : new GangwayError('INTERNAL', messageOf(error), '')
        return { error: { code, problem, fix } }
      })
      .then((answer) => response.end(JSON.stringify(answer)))
  })
  const socket = openSocketPath(core.config.dataDir)
  rmSync(socket.path, { force: true })
  await once(server.listen(socket.path), 'listening')
  chmodSync(socket.path, 0o600)
  return {
    close() {
      server.close().closeAllConnections()
      socket.release()
      lock.close()
    },
  }
}

/** Node has no flock, but SQLite's lock is the same thing: the kernel frees it if we die. */
function lockDataFolder(dataDir: string): { close(): void } {
  const lock = new Sqlite(join(dataDir, 'gateway.lock'), { timeout: 0 })
  try {
    return lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE')
  } catch {
    lock.close()
    const fix = 'Stop it, or give this one another dataDir.'
    throw new GangwayError('CANNOT_LISTEN', `A gateway is already running on ${dataDir}.`, fix)
  }
}

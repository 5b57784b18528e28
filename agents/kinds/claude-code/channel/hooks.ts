// The channel's end of hook.program.ts.
import { readdir, rm } from 'node:fs/promises'
import { connect } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { withShortPath } from 'gangway-mcp/program'
import { fieldAt, parseJson, type Site } from '../../../channels/index.js'
import { isAlive } from '../../../processes/runs.js'

const SOCKET = /^(\d+)-(\d+)\.sock$/
const REPLY_MS = 2000
const RETRY_MS = 200

export interface Offer {
  /** What Claude Code gave the hook. */
  input: unknown
  /** The status file's time when its dialog opened. */
  changedAt: number
  /** When the hook started. */
  since: number
}

export interface WaitingHook extends Offer {
  /** Of Claude Code. */
  pid: number
  socket: string
}

export function socketsIn(ownFolder: string): string {
  return join(ownFolder, 'dialogs')
}

export async function waitingHooks(site: Site): Promise<WaitingHook[]> {
  const folder = socketsIn(site.around.ownFolder)
  site.watch(folder)
  const hooks = (await readdir(folder).catch(() => [])).map(async (name) => {
    const [, pid, hookPid] = SOCKET.exec(name) ?? []
    const socket = join(folder, name)
    if (!hookPid) return []
    if (!isAlive(Number(hookPid))) return rm(socket, { force: true }).then(() => [])
    const known = site.keep<{ offer?: Offer }>(`hook ${name}`, () => ({}))
    known.offer ??= await exchange(socket, '').then(toOffer, () => undefined)
    if (!known.offer) site.around.wake(RETRY_MS)
    return known.offer ? { ...known.offer, pid: Number(pid), socket } : []
  })
  return (await Promise.all(hooks)).flat()
}

/** Sends a text to a socket, and reads what comes back until it closes. */
export function exchange(socket: string, sent: string): Promise<string> {
  const signal = AbortSignal.timeout(REPLY_MS)
  return withShortPath(socket, (path) => text(connect({ path, signal }).end(sent)))
}

function toOffer(reply: string): Offer | undefined {
  const offer = parseJson(reply)
  const [changedAt, since] = [fieldAt(offer, 'changedAt'), fieldAt(offer, 'since')]
  if (typeof changedAt !== 'number' || typeof since !== 'number') return undefined
  return { input: fieldAt(offer, 'input'), changedAt, since }
}

// The layout of a mailbox: where its folders are, and how its files are named.

import { randomBytes } from 'node:crypto'
import { join, resolve } from 'node:path'
import { oneLine } from 'gangway-mcp/agents'
import { GangwayError, Type, type Computer } from 'gangway-mcp/plugin'

/** On a Bots' computer this is the folder that an update keeps. */
const WORKSPACE = '/workspace'

export interface Mailbox {
  inbox: string
  outbox: string
  done: string
}

export function mailboxAt(folder: string): Mailbox {
  return {
    inbox: join(folder, 'inbox'),
    outbox: join(folder, 'outbox'),
    done: join(folder, 'done'),
  }
}

export async function makeMailbox({ files }: Computer, folder: string): Promise<void> {
  const { inbox, outbox, done } = mailboxAt(folder)
  await Promise.all([inbox, outbox, done].map((path) => files.makeFolder(path)))
}

/** Where each computer keeps its mail, as a real path: an agent may not share our idea of `~`. */
export class MailDirs {
  /** Keyed by the link's `facts` object, so that the folder is worked out again for each new link. */
  readonly #known = new WeakMap<object, string>()

  constructor(private readonly configured: string | undefined) {}

  async on(computer: Computer): Promise<string> {
    const facts = await computer.facts()
    const known = this.#known.get(facts)
    if (known !== undefined) return known
    const chosen = this.configured ?? (await defaultOn(computer))
    const dir = resolve(facts.home, chosen.replace(/^~(\/+|$)/, ''))
    this.#known.set(facts, dir)
    return dir
  }
}

async function defaultOn({ files }: Computer): Promise<string> {
  const [workspace] = await files.scan([WORKSPACE])
  return join(workspace?.type === 'folder' ? WORKSPACE : '~', 'gangway-mail')
}

/** An id becomes a file's name. */
export const TaskId = Type.String({
  pattern: '^[A-Za-z0-9][\\w.-]{0,99}$',
  description: 'Letters, digits, - _ and dots.',
})

/** It sorts by time, so an inbox lists in the order of sending. */
export function newTaskId(): string {
  const time = new Date().toISOString().replace(/\D/g, '').slice(0, 14)
  return `t${time}-${randomBytes(4).toString('hex')}`
}

export function requireFolderName(agentId: string): void {
  if (/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u.test(agentId)) return
  throw new GangwayError(
    'INVALID_ARGUMENTS',
    `The agent's id, "${oneLine(agentId, 100)}", is not a plain name, so it cannot have a mailbox.`,
    'Give the agent one by name, under mailboxes in the config.',
  )
}

/** Whether a file in an outbox is one that an agent or its editor is still working on. */
export function isDraft(fileName: string): boolean {
  return /^[.#]|~$|\.(tmp|temp|part|partial|swp|bak)(\.(?!md$|txt$)\w+)?$/i.test(fileName)
}

/** The task that a file would answer. */
export function taskIdOf(fileName: string): string {
  return fileName.replace(/(?<=.)\.(md\.txt|md|markdown|txt)$/i, '')
}

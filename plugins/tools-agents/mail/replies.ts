import { basename, dirname } from 'node:path'
import type { Agents } from 'gangway-mcp/agents'
import { escapeGlob, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { mailboxAt, taskIdOf } from './mailbox.js'
import { parseReply } from './parse-reply.js'
import type { Database } from './tables.js'
import type { Address, Task } from './task.js'
import type { Tasks } from './tasks.js'

/** What is stored of a reply. The rest stays in its file. */
export const MAX_REPLY_BYTES = 32 * 1024

/** Turns the files found in outboxes into stored replies. `onReply` runs in the transaction that stores one. */
export class Replies {
  constructor(
    private readonly db: Database,
    private readonly tasks: Tasks,
    private readonly agents: Agents,
    private readonly onReply: (task: Task) => void,
  ) {}

  /** The files that are new, or have changed since they were stored. */
  unseen(computer: string, files: readonly ScanEntry[]): ScanEntry[] {
    const seen = this.db.prepare(
      'SELECT 1 FROM agents_outbox_files WHERE computer = ? AND path = ? AND signature = ?',
    )
    return files.filter((file) => !seen.get(computer, file.path, signatureOf(file)))
  }

  store(computer: string, files: readonly ScanEntry[]): void {
    if (files.length === 0) return
    const remember = this.db.prepare(
      'INSERT OR REPLACE INTO agents_outbox_files (computer, path, signature) VALUES (?, ?, ?)',
    )
    this.tasks.transaction(() => {
      for (const file of files) {
        this.#storeOne({ computer, agentId: basename(dirname(dirname(file.path))) }, file)
        if (file.error === undefined) remember.run(computer, file.path, signatureOf(file))
      }
    })
  }

  /** Marks an unanswered task `missing` if its file has gone, and `pending` if it has come back. */
  async findMissing(computer: Computer, candidates: readonly Task[]): Promise<void> {
    const unanswered = (task: Task) =>
      (task.status === 'pending' || task.status === 'missing') && task.reply === null
    const places = ({ folder, taskId }: Task) => {
      const { inbox, done, outbox } = mailboxAt(folder ?? '')
      // In the order in which an agent moves things, so that a task on its way is seen somewhere.
      return [inbox, done, outbox].map((place) => `${place}/${taskId}.md`)
    }
    const open = candidates.filter((task) => task.computer === computer.name && task.folder)
    const globs = open.filter(unanswered).flatMap(places).map(escapeGlob)
    if (globs.length === 0) return
    const present = new Set((await computer.files.scan(globs)).map(({ path }) => path))
    this.tasks.transaction(() => {
      for (const task of open.map((each) => this.tasks.reload(each)).filter(unanswered)) {
        const status = places(task).some((path) => present.has(path)) ? 'pending' : 'missing'
        if (status !== task.status) this.tasks.update(task, { status })
      }
    })
  }

  nameOf({ computer, agentId }: Address): string | undefined {
    return this.agents.listed(computer).find(({ id }) => id === agentId)?.name
  }

  #storeOne(address: Address, file: ScanEntry): void {
    const taskId = taskIdOf(basename(file.path))
    const known = this.tasks.find(address, taskId)
    // The agent has not had this task yet, so the file is from some earlier use of its id.
    if (known?.staged === null && ['queued', 'cancelled'].includes(known.status)) return
    const obstacle = whyUnreadable(file)
    if (obstacle !== undefined) {
      if (known?.reply === null) this.tasks.update(known, { problem: `${file.path} ${obstacle}.` })
      return
    }

    const replyBytes = file.size > MAX_REPLY_BYTES ? file.size : null
    const {
      status,
      text: reply,
      note,
      guessed,
    } = parseReply(file.head ?? '', file.size, replyBytes !== null)
    if (known?.reply === reply && known.status === status && known.replyBytes === replyBytes) return
    // Of two files for one task, such as a .txt and a .md, the later one counts.
    if (known?.replyPath !== file.path && (known?.repliedAt ?? '') > file.modifiedAt) return

    const agent = this.nameOf(address) ?? known?.agent ?? address.agentId
    const task = known ?? this.tasks.add({ ...address, agent, taskId, status, doorbell: 'none' })
    const where = { replyPath: file.path, replyBytes, repliedAt: file.modifiedAt }
    // A file that has only grown is the same reply, which was read before it was finished.
    const hasGrown = task.status === status && task.reply !== null && reply.startsWith(task.reply)
    // A new reply reopens the exchange: an earlier follow-up answered the old one.
    const followUp = hasGrown ? task.followUp : null
    const read = { problem: note ?? null, unread: 1, seenBy: '[]', withdrawing: 0 }
    const changes = {
      ...where,
      status,
      reply,
      guessed: guessed ? 1 : 0,
      followUp,
      ...read,
      replyNumber: task.replyNumber + (hasGrown ? 0 : 1),
    }
    this.tasks.update(task, changes, { isNews: true })
    if (status !== 'pending' && !hasGrown) this.onReply({ ...task, ...changes, agent })
  }
}

export function signatureOf({ type, size, modifiedAt }: ScanEntry): string {
  return `${type} ${size} ${modifiedAt}`
}

function whyUnreadable({ type, head, error }: ScanEntry): string | undefined {
  if (error !== undefined) return `could not be read (${error})`
  if (type === 'link') return 'is a link, which is not followed'
  if (type !== 'file') return 'is not an ordinary file'
  return head?.trim() ? undefined : 'is empty so far'
}

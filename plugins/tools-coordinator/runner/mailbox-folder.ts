import * as fs from 'node:fs'
import { join } from 'node:path'
import type { Static, TSchema } from 'typebox'
import {
  fileName,
  Letter,
  parseFile,
  PAUSED_FILE,
  stagesByHandle,
  Taken,
  type Answer,
} from '../mailbox.js'

/** The runner's side of the mailbox. */
export class MailboxFolder {
  constructor(readonly path: string) {}

  get exists(): boolean {
    return fs.existsSync(this.path)
  }

  /** The messages that no agent has seen, oldest first. There are none while paused. */
  waiting(): Letter[] {
    if (fs.existsSync(join(this.path, PAUSED_FILE))) return []
    return this.#unanswered()
      .filter(({ taken }) => !taken)
      .flatMap(({ handle }) => this.#letter(handle) ?? [])
      .sort((a, b) => a.sequence - b.sequence)
  }

  /** The handles of the messages whose turn began and has no answer. */
  begun(): string[] {
    return this.#unanswered().flatMap(({ handle, taken }) => (taken ? handle : []))
  }

  /** The handles of the messages in the turn that is under way, if one is. */
  turn(): string[] | undefined {
    const [handle] = this.exists ? this.begun() : []
    return handle === undefined ? undefined : this.read(fileName(handle, 'taken'), Taken)?.turn
  }

  take(turn: readonly string[]): void {
    for (const handle of turn) this.write(fileName(handle, 'taken'), { turn })
  }

  answer(handle: string, answer: Answer): void {
    this.write(fileName(handle, 'answer'), answer)
  }

  /** Undefined if the file is missing or damaged. */
  read<Schema extends TSchema>(name: string, schema: Schema): Static<Schema> | undefined {
    const path = join(this.path, name)
    return fs.existsSync(path) ? parseFile(schema, fs.readFileSync(path, 'utf8')) : undefined
  }

  /** Atomic, and on disk before it returns: a power cut must not make a message look unsent. */
  write(name: string, value: object): void {
    const staged = join(this.path, '.runner.tmp')
    fs.writeFileSync(staged, JSON.stringify(value), { mode: 0o600, flush: true })
    fs.renameSync(staged, join(this.path, name))
    const folder = fs.openSync(this.path, 'r')
    fs.fsyncSync(folder)
    fs.closeSync(folder)
  }

  #unanswered(): { handle: string; taken: boolean }[] {
    return [...stagesByHandle(fs.readdirSync(this.path))]
      .filter(([, stages]) => stages.has('letter') && !stages.has('answer'))
      .map(([handle, stages]) => ({ handle, taken: stages.has('taken') }))
  }

  #letter(handle: string): Letter | undefined {
    const letter = this.read(fileName(handle, 'letter'), Letter)
    if (letter) return letter
    const error = 'The message was damaged on the computer, and was not delivered. Ask again.'
    this.answer(handle, { status: 'failed', error })
    return undefined
  }
}

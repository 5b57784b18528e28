import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import pTimeout from 'p-timeout'
import {
  WATCH_HOLD_MS,
  WATCH_INTERVALS_MS,
  type Change,
  type Outcome,
  type Watch,
} from './protocol.js'

interface Session {
  id: string
  read: (watch: Watch) => Promise<Outcome>
}

interface Read {
  answer: Promise<Omit<Change, 'index'>>
  /** Resolves when the answer has grown too old to share. */
  expiry: Promise<void>
}

/**
 * Reads a tool again and again for the boards that watch it. Every board is the owner's, so those that
 * watch the same thing share each read, and when none is waiting nothing is read.
 */
export class SharedReads {
  readonly #reads = new Map<string, Read>()

  /** Waits until some of the watches differ from their versions, and gives those. */
  async changes(watches: Watch[], session: Session, signal: AbortSignal): Promise<Change[]> {
    const changes: Change[] = []
    let answered = false
    const follow = async (watch: Watch, index: number) => {
      while (!answered && !signal.aborted) {
        const { answer, expiry } = this.#share(watch, session)
        const latest = await answer
        if (latest.version !== watch.version) return void changes.push({ index, ...latest })
        await expiry
      }
    }
    try {
      await pTimeout(Promise.race(watches.map(follow)), {
        milliseconds: WATCH_HOLD_MS,
        message: false,
      })
      return changes
    } finally {
      answered = true
    }
  }

  #share(watch: Watch, { id, read }: Session): Read {
    // This one tool answers each session differently. It asks nothing of any computer.
    const key = JSON.stringify([watch.tool, watch.input, watch.tool === 'describe_board' && id])
    const known = this.#reads.get(key)
    if (known) return known
    const answer = read(watch).then((outcome) => ({ outcome, version: versionOf(outcome) }))
    const expiry = answer
      .catch(() => undefined)
      .then(() => sleep(WATCH_INTERVALS_MS[watch.tool], undefined, { ref: false }))
      .then(() => void this.#reads.delete(key))
    this.#reads.set(key, { answer, expiry })
    return { answer, expiry }
  }
}

function versionOf(outcome: Outcome): string {
  return createHash('sha256').update(JSON.stringify(outcome)).digest('base64url')
}

import { join } from 'node:path'
import pTimeout from 'p-timeout'
import { Loop } from '../../protocol/loop.js'
import { Staging } from '../../protocol/staging.js'
import { findNamed, nameProcess } from '../commands/process-tree.js'
import type { Machine } from '../machine.js'

/** A huge file or a dead mount must not keep the link down. Writes to that file still wait their turn. */
const START_WAIT_MS = 3000
const LOOK_AGAIN_MS = 2000

let staging: Staging | undefined

export function stagingOf({ gangwayHome, linkId }: Machine): Staging {
  return (staging ??= new Staging({
    folder: join(gangwayHome, 'writes'),
    owner: linkId,
    processes: { self: nameProcess(process.pid), isAlive: (name) => findNamed(name) !== undefined },
  }))
}

/** Mends what killed helpers left. The helper before this one may be writing still, so it is outwaited. */
export async function recoverWrites(machine: Machine): Promise<void> {
  const loop = new Loop({
    run: async () => ((await stagingOf(machine).recover()) ? LOOK_AGAIN_MS : undefined),
  })
  void loop.start()
  await pTimeout(loop.nextRound(), { milliseconds: START_WAIT_MS, message: false })
}

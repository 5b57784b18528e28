import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { ProcessInfo } from '../../protocol/commands.js'
import { platform } from '../platform/index.js'

/**
 * The keepers of every version that run from this folder. The lock cannot name them all: 0.1.0 used
 * another kind, and on macOS 0.2.0 let several run.
 */
export async function findKeepers(home: string): Promise<ProcessInfo[]> {
  const endings = ['bin/keeper.cjs run', 'upgrade/keeper.cjs trial']
  const isKeeper = ({ argv }: ProcessInfo) => {
    const [program = '', ...rest] = argv
    if (basename(program) === 'sh') return rest.join(' ') === join(home, 'bin/keeper run')
    // Joined, because macOS splits an argument at its spaces.
    return endings.some((ending) => argv.join(' ').endsWith(` ${join(home, ending)}`))
  }
  const all = await platform.processes()
  return all.filter((each) => isKeeper(each) && platform.sharesFolder(each.pid, home))
}

/** Waits for something that another process brings about. False if the time runs out first. */
export async function within(
  seconds: number,
  holds: () => boolean | Promise<boolean>,
): Promise<boolean> {
  const deadline = performance.now() + seconds * 1000
  while (!(await holds())) {
    if (performance.now() > deadline) return false
    await sleep(50)
  }
  return true
}

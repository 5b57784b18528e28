// Gives a new keeper a minute to link. The old keeper runs this in place of its link program, and no
// installed file has changed. So whatever ends this, the old link is back at the old keeper's next dial.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { messageOf } from '../../../protocol/errors.js'
import type { TrialFailure } from '../../../protocol/keeper.js'
import { findNamed, signalProcess } from '../../commands/process-tree.js'
import { askGateway } from '../ask.js'
import { ProcessLock } from '../lock.js'
import { findKeepers, within } from '../processes.js'
import { StagedKeeper, UNANSWERED, writeDurably } from './staged-keeper.js'

const TRIAL_SECONDS = 60
const TAKE_OVER_SECONDS = 20

/** A line on its input tells the new keeper to take over. If its input closes first, it is killed. */
const TIED_KEEPER =
  'exec 3<&0; (if read -r _ <&3; then kill -USR2 $$; else kill -KILL 0; fi) & exec "$0" trial </dev/null 3<&-'

const [, self = '', hash = '', oldKeeper] = process.argv
const staging = new StagedKeeper(join(self, '../..'))
const marker = staging.failureMarker(hash)
const { home } = staging

async function main(): Promise<void> {
  // After a restart the gateway may be away, and the new keeper would be blamed for it.
  if (findNamed(oldKeeper) === undefined) return
  if (!staging.lock.tryTake() || !(await keepEnsureWaiting())) return
  const failure = await tryNewKeeper()
  if (failure === undefined) return
  log(`the new keeper failed (${failure}), so the old one goes on`)
  writeDurably(marker, failure)
}

/** If the new keeper takes over, it ends this process. Undefined if the trial proved nothing. */
async function tryNewKeeper(): Promise<TrialFailure | typeof UNANSWERED | undefined> {
  const { heard, withdraw } = askGateway(home)
  // Written first, because what the new keeper does may leave no chance to write it later.
  writeDurably(marker, '')
  log('trying a new keeper')
  const keeper = spawn('sh', ['-c', TIED_KEEPER, staging.script.staged], {
    cwd: home,
    detached: true,
    stdio: ['pipe', 'inherit', 'inherit'],
  })
  keeper.stdin.on('error', () => undefined)
  const hasEnded = () => keeper.exitCode !== null || keeper.signalCode !== null

  if (!(await within(TRIAL_SECONDS, () => heard() || hasEnded()))) return UNANSWERED
  if (hasEnded()) return 'ended'
  withdraw()
  rmSync(marker)
  // On macOS, 0.2.0's `ensure` may have started another keeper, and the answer may have come through that.
  const known = [findNamed(oldKeeper), keeper.pid]
  const isStray = ({ pid, parent }: { pid: number; parent: number }) =>
    !known.includes(pid) && !known.includes(parent)
  if ((await findKeepers(home)).some(isStray)) return undefined

  keeper.stdin.write('\n')
  await within(TAKE_OVER_SECONDS, hasEnded)
  // The old keeper may be gone already, and then the new one is all that there is.
  if (findNamed(oldKeeper) === undefined) return undefined
  if (keeper.pid !== undefined && !hasEnded()) signalProcess(-keeper.pid, 'SIGKILL')
  return hasEnded() ? 'ended' : 'silent'
}

/** `keeper ensure` would restart the old keeper after 5 s, so it must wait its turn. False if it came first. */
async function keepEnsureWaiting(): Promise<boolean> {
  if (!new ProcessLock(join(home, 'run/ensure.owner')).tryTake()) return false
  if (existsSync(staging.program.installed)) return true
  // The keeper of 0.1.0 has no program file, and takes its turn with flock.
  const holder = spawn('flock', ['-n', join(home, 'run/ensure.lock'), 'sh', '-c', 'echo; exec cat'])
  const taken = once(holder.stdout, 'data').then(() => true)
  return Promise.race([taken, once(holder, 'close').then(() => false)])
}

function log(news: string): void {
  console.error(`${new Date().toISOString()} ${news}`)
}

// A full disk under the log must not end the trial.
process.stderr.on('error', () => undefined)
void main()
  .catch((error: unknown) => log(messageOf(error)))
  .finally(() => process.exit(1))

// The steps of replacing a keeper that run inside the helper. architecture.md has the whole sequence.
import * as fs from 'node:fs'
import { basename, join } from 'node:path'
import type { ProcessInfo } from '../../../protocol/commands.js'
import {
  formatVersion,
  isNewer,
  parseVersion,
  type KeeperFiles,
  type KeeperState,
  type KeeperVersion,
} from '../../../protocol/keeper.js'
import { defineProgram } from '../../../protocol/program.js'
import { shellJoin } from '../../../protocol/shell-words.js'
import { nameProcess, signalProcess } from '../../commands/process-tree.js'
import { platform } from '../../platform/index.js'
import { isAsked } from '../ask.js'
import { ProcessLock } from '../lock.js'
import { findKeepers, within } from '../processes.js'
import { install, StagedKeeper, UNANSWERED, writeDurably } from './staged-keeper.js'

/** `trial` is the text of the program that watches over the new keeper. */
type StagedFiles = KeeperFiles & { trial: string }

/** `keeper` is the path of `bin/keeper`, and `version` is the one that the gateway offers. */
export const run = defineProgram(
  ({ keeper, version }: { keeper: string; version: KeeperVersion }) => {
    const staging = new StagedKeeper(fs.realpathSync(join(keeper, '../..')))
    return {
      /** A trial that got no answer counts as a failure only if the gateway knows that it was fair. */
      inspect: (input: { wasTrialFair: boolean }) => inspect(staging, version, input.wasTrialFair),
      stage: (files: StagedFiles) => stage(staging, version, files),
      /** Whether a `keeper ensure` or `keeper status` is waiting for the gateway. */
      isAsked: () => isAsked(staging.home),
      /** It ends the link, so its answer seldom arrives. */
      begin: () => begin(staging, version),
    }
  },
)

/** Also clears away what an earlier attempt left. */
async function inspect(
  staging: StagedKeeper,
  offered: KeeperVersion,
  wasTrialFair: boolean,
): Promise<KeeperState> {
  if (staging.lock.holder() !== undefined) return { state: 'trying' }
  if (fs.existsSync(staging.linkBefore))
    install({ staged: staging.linkBefore, installed: staging.link.installed })
  staging.clear()

  const { hash, release } = parseVersion(readIfThere(staging.version.installed) ?? '') ?? {}
  if (hash === offered.hash) return { state: 'current' }
  if (release !== undefined && isNewer(release, offered.release)) return { state: 'newer', release }
  const marker = staging.failureMarker(offered.hash)
  if (readIfThere(marker) === UNANSWERED) {
    if (wasTrialFair) writeDurably(marker, 'silent')
    else fs.rmSync(marker)
  }
  const noted = readIfThere(marker)
  if (noted !== undefined) {
    const failure = noted === 'ended' || noted === 'silent' ? noted : 'interrupted'
    return { state: 'failed', failure, marker }
  }
  const keepers = await findKeepers(staging.home)
  return keepers.length > 0 ? { state: 'outdated', release } : { state: 'unkept' }
}

function stage(staging: StagedKeeper, version: KeeperVersion, files: StagedFiles): void {
  try {
    fs.mkdirSync(staging.folder, { mode: 0o700 })
    for (const name of ['script', 'program', 'link'] as const)
      writeDurably(staging[name].staged, files[name])
    writeDurably(staging.version.staged, formatVersion(version))
    writeDurably(staging.trial, files.trial)
  } catch (error) {
    // On a disk that is nearly full, half of the files would take the owner's last room.
    staging.clear()
    throw error
  }
}

/** Has the old keeper run the trial, once, as if that were its link program. */
async function begin(staging: StagedKeeper, { hash }: KeeperVersion): Promise<void> {
  const [keeper, ...strays] = await keepersByRank(staging.home)
  if (!keeper) throw new Error('No keeper is running')
  const links = await childrenOf(keeper)

  const [copy, starter] = [join(staging.folder, 'link-before'), join(staging.folder, 'starter')]
  writeDurably(copy, fs.readFileSync(staging.link.installed))
  writeDurably(starter, starterScript([staging.trial, hash, nameProcess(keeper.pid)]))
  install({ staged: copy, installed: staging.linkBefore })
  install({ staged: starter, installed: staging.link.installed })

  signalProcess(keeper.pid, 'SIGCONT')
  for (const { pid } of [...strays, ...links]) signalProcess(pid, 'SIGKILL')
  // The keeper of 0.1.0 sleeps for up to 10 s before it dials again.
  await within(3, async () => {
    for (const { pid, argv } of await childrenOf(keeper))
      if (argv[0] === 'sleep') signalProcess(pid, 'SIGKILL')
    return !fs.existsSync(staging.linkBefore)
  })
}

/** It puts the old link program back before all else. So however a trial ends, the keeper runs that next. */
function starterScript(trial: string[]): string {
  const command = shellJoin([process.execPath, ...trial])
  return `#!/bin/sh\nchmod 700 link-before\nmv -f link-before link && exec ${command}\n`
}

/** The one that is on record comes first. Any other is just starting, or is one of 0.2.0's extras on macOS. */
async function keepersByRank(home: string): Promise<ProcessInfo[]> {
  const holder = new ProcessLock(join(home, 'run/keeper.owner')).holder()
  const recorded = holder ?? Number(readIfThere(join(home, 'run/keeper.pid')))
  const keepers = await findKeepers(home)
  return keepers.sort((a, b) => Number(b.pid === recorded) - Number(a.pid === recorded))
}

/** On macOS a keeper also runs `ps`, and that of 0.2.0 would crash if it were killed. */
async function childrenOf(keeper: ProcessInfo): Promise<ProcessInfo[]> {
  const all = await platform.processes()
  return all.filter(({ parent, argv }) => parent === keeper.pid && basename(argv[0] ?? '') !== 'ps')
}

function readIfThere(path: string): string | undefined {
  return fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : undefined
}

import { existsSync, readdirSync, readlinkSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { endTree, findNamed } from '../commands/process-tree.js'
import { JobFolder } from '../jobs/folder.js'
import { removeAutostart } from './autostart.js'
import type { Keeper } from './keeper.js'

/** Ends the link, the jobs and the plugins' detached programs, and removes the folder. */
export async function uninstall(keeper: Keeper): Promise<string> {
  const { home } = keeper
  const namesIn = (folder: string) =>
    existsSync(join(home, folder)) ? readdirSync(join(home, folder)) : []
  if (process.env.GANGWAY_TREE !== undefined)
    throw new Error(
      'This would end the very command that runs it. Run it in a terminal on the computer.',
    )
  removeAutostart(keeper)
  await keeper.stop()

  const jobs = namesIn('jobs/v1')
    .map((id) => new JobFolder(home, id))
    .filter((job) => job.ending() === undefined)
  const detached = namesIn('run')
    .filter((name) => name.startsWith('detached-'))
    .map((name) => ({ pid: findNamed(readlinkSync(join(home, 'run', name))), mark: name }))
  const trees = jobs.flatMap((job) =>
    (['runner', 'command'] as const).map((fact) => ({
      pid: findNamed(job.read(fact)),
      mark: job.id,
    })),
  )
  await Promise.all([...trees, ...detached].map(endTree))

  const ended = `Jobs ended: ${jobs.length}. Agents in tmux go on, and their mail is kept.`
  // GANGWAY_HOME may name a folder that holds other things too.
  const isOurs =
    /^\.?gangway$/.test(basename(home)) && !`${keeper.userHome}/`.startsWith(`${home}/`)
  if (!isOurs) return `${ended} ${home} may hold more than Gangway, so delete its files yourself.`
  rmSync(home, { recursive: true, force: true, maxRetries: 5 })
  return `Removed ${home}. ${ended}`
}

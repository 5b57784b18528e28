import { createRequire } from 'node:module'
import { messageOf } from '../../protocol/errors.js'
import type { JobScript } from '../../jobs/kind.js'
import { awaitExit, type Exit, type Supervision } from '../exec.js'
import { endTree, TREE_VARIABLE } from '../process-tree.js'
import type { JobFolder } from './folder.js'

/** Like `supervise`, but the runner itself becomes the program, which spares a second start of Node. */
export async function superviseScript(
  options: Supervision,
  path: string,
  folder: JobFolder,
): Promise<Exit> {
  process.chdir(options.cwd)
  process.env = { ...options.env, [TREE_VARIABLE]: options.mark }
  const { run } = createRequire(path)(path) as { run: JobScript }
  options.onStart?.(process.pid)

  let exitCode = 0
  const print = (line: string) => folder.stdout.append(Buffer.from(`${line}\n`))
  // An error in one of the script's callbacks would end the runner, and the time limit with it.
  const crashed = new Promise((_, reject) => process.on('uncaughtException', reject))
  const ran = Promise.resolve().then(() => run(options.stdin ?? '', print))
  const finished = Promise.race([ran, crashed]).catch((error: unknown) => {
    folder.stderr.append(Buffer.from(`${messageOf(error)}\n`))
    exitCode = 1
    return endTree({ pid: process.pid, mark: options.mark })
  })
  const ending = await awaitExit(process.pid, finished, options)
  return { ...ending, exitCode }
}

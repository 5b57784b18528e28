import { readdirSync } from 'node:fs'
import type { Computer } from '../computer/computer.js'
import { helperOf } from '../computer/handle.js'
import { fixOnComputer, shellJoin } from '../../protocol/shell-words.js'
import { codeOf, GangwayError, toolAdvice } from '../../protocol/errors.js'
import type { Work } from '../../protocol/jobs.js'
import { MAX_JOB_MS, type JobRequest } from './kind.js'

const RUNNER = new URL('../../helper/jobs/runner.program.cjs', import.meta.url)
const TERMINAL = new URL('../../helper/jobs/terminal.program.cjs', import.meta.url)
const NODE_PTY = 'node-pty@1.1.0'
/** Short enough for two tries within one call. */
const START_MS = 20_000

type ComputerJob = Exclude<JobRequest<unknown>, { work: unknown }>

/** Starts a recorded job on its computer. Any error but `OUTCOME_UNKNOWN` means that nothing ran. */
export async function launch(computer: Computer, id: string, request: ComputerJob) {
  const [runner, work] = await Promise.all([computer.upload(RUNNER), workFor(computer, request)])
  const { cwd, env, stdin } = request
  const argv = 'script' in request ? [] : request.argv
  const timeoutMs = Math.min(request.timeoutMs, MAX_JOB_MS)
  const job = { id, runner, work, argv, cwd, env, stdin, timeoutMs }
  const start = () => helperOf(computer)('startJob', job, { deadlineMs: START_MS, acts: true })
  try {
    await start()
  } catch (error) {
    if (codeOf(error) !== 'OUTCOME_UNKNOWN') throw error
    // A job's id can be claimed only once, so this is the one action that is safe to repeat.
    await start().catch(() => {
      throw new GangwayError(
        'OUTCOME_UNKNOWN',
        `Contact with "${computer.name}" was lost while ${id} was starting.`,
        toolAdvice(
          'get_job',
          'Do not repeat the call yet: get_job will tell whether it started.',
          'Do not repeat the call yet.',
        ),
      )
    })
  }
}

async function workFor(computer: Computer, request: ComputerJob): Promise<Work> {
  if ('script' in request) return { kind: 'script', path: await computer.upload(request.script) }
  if (!request.tty) return { kind: 'program' }
  const { gangwayHome, platform, arch } = await computer.facts()
  const prefix = `${gangwayHome}/pty`
  const install = shellJoin(['npm', 'install', '--prefix', prefix, NODE_PTY])
  const upload = async ([name, file]: [string, URL]) => [name, await computer.upload(file)] as const
  const pty = {
    supplied: Object.fromEntries(await Promise.all(ptyFiles(`${platform}-${arch}`).map(upload))),
    installed: `${prefix}/node_modules/node-pty`,
    fix: `Leave tty out, or add it, which takes python3, make and g++. ${fixOnComputer(install)}`,
  }
  return { kind: 'terminal', path: await computer.upload(TERMINAL), pty }
}

/** The files of the gateway's own node-pty that a computer of this kind needs, if it has a binary for it. */
function ptyFiles(kind: string): [name: string, file: URL][] {
  try {
    const root = import.meta.resolve('node-pty/package.json')
    const names = ['lib/', `prebuilds/${kind}/`].flatMap((folder) =>
      readdirSync(new URL(folder, root))
        .filter((name) => /^(?!windows)[\w-]+(\.js|\.node|-helper)$/.test(name))
        .map((name) => folder + name),
    )
    return ['package.json', ...names].map((name) => [name, new URL(name, root)])
  } catch {
    return [] // It is an optional dependency.
  }
}

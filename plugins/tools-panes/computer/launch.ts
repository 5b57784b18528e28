// Starts an agent in a tmux session of its own, and ends one. A start that fails leaves nothing behind.
import { randomUUID } from 'node:crypto'
import { access, constants, stat } from 'node:fs/promises'
import { hostname } from 'node:os'
import { basename, delimiter, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { isAlive } from 'gangway-mcp/agents/processes'
import { GangwayError, type ProgramContext } from 'gangway-mcp/program'
import type { Launch } from '../protocol.js'
import { parseLines } from '../screen/rows.js'
import { shorten } from '../screen/text.js'
import type { Panes } from './panes.js'
import { runProgram } from './programs.js'
import { MARK_OPTION, NAME_OPTION } from './tmux.js'

/** Installers put agents here, and add such folders to PATH only for interactive shells. */
const INSTALL_FOLDER = '.local/bin'
const SIZE = ['-x', '120', '-y', '40']
const START_MS = 25_000
const UNTITLED_MS = 6000
const CHECKOUT_MS = 60_000
const HANG_UP_MS = 3000
const POLL_MS = 100

export async function launch(
  panes: Panes,
  { program, folder: given, worktree: branch, title, mark }: Launch,
  context: ProgramContext,
): Promise<{ paneId: string; tabId: string; folder: string; run?: string }> {
  const earlier = mark === undefined ? undefined : await findMarked(panes, mark)
  if (earlier)
    return { ...(await untilStarted(panes, earlier.target, program)), folder: earlier.folder }

  const { command = [], folders = [] } = panes.agents.find(({ name }) => name === program) ?? {}
  const [name = '', ...args] = command
  const source = context.resolve(given)
  if (!(await stat(source).catch(() => undefined))?.isDirectory()) {
    throw new GangwayError('NOT_FOUND', `There is no folder ${source}.`, 'Name one that exists.')
  }
  if (!(await panes.tmux.run(['-V']))) {
    throw new GangwayError(
      'PROGRAM_MISSING',
      'tmux is not installed on this computer.',
      'Install it.',
    )
  }
  const path = await findProgram(name, program, folders, context)
  const argv = [path, ...args.map((word) => word.replaceAll('{uuid}', randomUUID()))]

  const worktree = branch === undefined ? undefined : await addWorktree(source, branch, context)
  const folder = worktree?.folder ?? source
  try {
    const tab = title ?? `${program}-${basename(folder)}`
    const target = await openSession(panes, { tab, title, mark, cwd: folder, argv })
    return { ...(await untilStarted(panes, target, program)), folder }
  } catch (error) {
    await worktree?.remove()
    throw error
  }
}

/** Closes a pane, and ends an agent that does not take the hang-up. */
export async function close(panes: Panes, paneId: string): Promise<null> {
  const [look] = await panes.look([paneId], { thorough: true })
  if (!look) return null
  await panes.servers.of(paneId).run(['kill-pane', '-t', look.capture.target])
  const survivors = () => look.running?.processes.filter(({ pid }) => isAlive(pid)) ?? []
  const deadline = performance.now() + HANG_UP_MS
  while (survivors().length > 0 && performance.now() < deadline) await sleep(POLL_MS)
  for (const { pid } of survivors()) process.kill(pid, 'SIGKILL')
  return null
}

async function findMarked({ tmux }: Panes, mark: string) {
  const filter = `#{==:#{${MARK_OPTION}},${mark}}`
  const listed = await tmux.run(['list-panes', '-a', '-f', filter, '-F', '#{pane_id}'])
  const [capture] = await tmux.capture(listed.split('\n').filter(Boolean).slice(0, 1))
  return capture
}

async function findProgram(
  name: string,
  agent: string,
  ownFolders: readonly string[],
  context: ProgramContext,
): Promise<string> {
  const { env, home } = context
  const folders = [...(env.PATH ?? '').split(delimiter), INSTALL_FOLDER, ...ownFolders]
  const places = name.includes('/')
    ? [context.resolve(name)]
    : folders.map((folder) => resolve(home, folder, name))
  for (const path of places) {
    const isRunnable = await access(path, constants.X_OK).then(
      async () => (await stat(path)).isFile(),
      () => false,
    )
    if (isRunnable) return path
  }
  throw new GangwayError(
    'PROGRAM_MISSING',
    `The program ${name} is not installed on this computer, or not on its PATH.`,
    `Install it, or give its path in tools-panes.agents.${agent}.command.`,
  )
}

/** The worktree goes beside the repository, and the agent starts at the same place within it. */
async function addWorktree(source: string, branch: string, context: ProgramContext) {
  const git = (...words: string[]) =>
    runProgram(['git', ...words], context, { cwd: source, timeoutMs: CHECKOUT_MS })
  const succeeds = async (...words: string[]) => (await git(...words)).ending === 'succeeded'
  const found = await git('rev-parse', '--show-toplevel', '--show-prefix')
  if (found.ending === 'missing') {
    throw new GangwayError(
      'PROGRAM_MISSING',
      'git is not installed on this computer.',
      'Install it.',
    )
  }
  if (found.ending !== 'succeeded') {
    const problem = `${source} is not in a git repository that can be used (${found.stderr.trim()}).`
    throw new GangwayError('NOT_FOUND', problem, 'Name one, or leave worktree out.')
  }
  if (branch.startsWith('-') || !(await succeeds('check-ref-format', `refs/heads/${branch}`))) {
    const problem = `"${branch}" cannot be the name of a branch.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Use a name such as fix-login.')
  }
  const [root = '', prefix = ''] = found.stdout.split('\n')
  const path = `${root}-${branch.replaceAll('/', '-')}`
  if (await succeeds('show-ref', '--verify', `refs/heads/${branch}`)) {
    throw new GangwayError(
      'FILE_EXISTS',
      `The branch ${branch} exists already.`,
      'Name a new branch.',
    )
  }
  if (await stat(path).catch(() => undefined)) {
    throw new GangwayError(
      'FILE_EXISTS',
      `${path} is in the way of the worktree.`,
      'Name another branch.',
    )
  }
  const remove = async () => {
    await git('worktree', 'remove', '--force', path)
    await git('branch', '-D', branch)
  }
  // Making the branch fails for all but one of the calls that race for it, so only that one removes it.
  const made = await git('branch', branch, 'HEAD')
  const added = made.ending === 'succeeded' ? await git('worktree', 'add', path, branch) : made
  if (added.ending !== 'succeeded') {
    if (added !== made) await remove()
    const problem = `git could not make the worktree: ${added.stderr.trim() || 'it took too long'}.`
    throw new GangwayError(
      'FAILED',
      problem,
      'Check the repository, which needs at least one commit.',
    )
  }
  const inside = resolve(join(path, prefix))
  return { folder: (await stat(inside).catch(() => undefined)) ? inside : path, remove }
}

/** Gives tmux's id of the new pane, which stays open if its program ends, until `untilStarted` is done. */
async function openSession(
  { tmux }: Panes,
  {
    tab,
    title = '',
    mark = 'none',
    cwd,
    argv,
  }: Pick<Launch, 'title' | 'mark'> & { tab: string; cwd: string; argv: string[] },
) {
  // tmux expands formats in a name or a folder, and takes a final semicolon for the end of a command.
  const wanted = tab.replace(/[^\p{L}\p{N} _-]+/gu, '-').trim() || 'agent'
  const command = ['sh', '-c', 'exec "$@"', 'sh', ...argv.map((word) => word.replace(/;$/, '\\;'))]
  const keepOpen = [';', 'set-option', '-p', 'remain-on-exit', 'on']
  const named = [';', 'set-option', '-p', NAME_OPTION, Buffer.from(title).toString('hex')]
  const marked = [';', 'set-option', '-p', MARK_OPTION, mark]
  for (let copy = 1; ; copy++) {
    const name = copy === 1 ? wanted : `${wanted}-${copy}`
    const words = ['new-session', '-d', '-P', '-F', '#{pane_id}', '-s', name, ...SIZE]
    try {
      return (
        await tmux.run([...words, ...command, ...keepOpen, ...named, ...marked], { cwd })
      ).trim()
    } catch (error) {
      if (!String(error).includes('duplicate session')) throw error
    }
  }
}

/** Waits until the agent shows a state, or has had its time. */
async function untilStarted(panes: Panes, target: string, program: string) {
  let deadline = performance.now() + START_MS
  for (;;) {
    const [capture] = await panes.tmux.capture(target ? [target] : [], 100)
    if (!capture || capture.isDead) {
      if (capture) await panes.tmux.run(['kill-pane', '-t', target])
      const lines = parseLines(capture?.plain ?? '').filter(Boolean)
      const problem = `${program} ended as it started. ${shorten(lines.slice(-12).join('\n'), 1500)}`
      throw new GangwayError('FAILED', problem, 'Run it in a terminal there to see what it needs.')
    }
    const [look] = await panes.look([capture.paneId])
    const hasState = look && !['none', 'unknown'].includes(look.reading.state)
    // An agent may draw a composer before it knows whether to ask about trust, and set a title after.
    const isUp = look?.reading.state === 'blocked' || (hasState && capture.title !== hostname())
    if (hasState) deadline = Math.min(deadline, performance.now() + UNTITLED_MS)
    if (isUp || performance.now() > deadline) {
      await panes.tmux.run(['set-option', '-p', '-u', '-t', target, 'remain-on-exit'])
      return { paneId: capture.paneId, tabId: capture.tabId, run: look?.run }
    }
    await sleep(POLL_MS)
  }
}

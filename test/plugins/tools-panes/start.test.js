import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { asOwner } from '#fixtures/owner.js'
import { EVENTS, startPanes } from '#fixtures/panes.js'
import { run, scratchFolder, until } from '#fixtures/processes.js'

/** A home that holds a stand-in agent with these settings, and the config that starts it. */
function standIn(t, settings) {
  const home = scratchFolder(t)
  const file = (name) => join(home, name)
  copyFileSync(new URL('../../fixtures/terminal-agent.cjs', import.meta.url), file('claude'))
  writeFileSync(file('settings.json'), JSON.stringify(settings))
  const command = ['env', `AGENT_FOLDER=${home}`, process.execPath, file('claude')]
  return { home, file, claude: { command } }
}

const { home, file, claude } = standIn(t, { dialog: true })
const agents = {
  claude,
  absent: {},
  broken: { command: ['sh', '-c', 'echo no licence; exit 1'] },
}
const { tmux, gateway } = await startPanes(t, { via: 'tunnel', home, agents })
const repository = file('shop #(touch ran);')
const git = async (...words) => (await run(['git', '-C', repository, ...words])).stdout.trim()
mkdirSync(repository)
await git('init', '-q', '-b', 'main')
await git(
  '-c',
  'user.name=Ann',
  '-c',
  'user.email=a@example.com',
  'commit',
  '--allow-empty',
  '-m',
  'One',
)

t.test('what is missing or in the way is named, and nothing is left behind', async (t) => {
  for (const [input, expected] of [
    [{ folder: '~/nowhere' }, /^NOT_FOUND.*nowhere/],
    [{ program: 'bash' }, /^INVALID_ARGUMENTS.*program/],
    [{ program: 'absent', worktree: 'new' }, /^PROGRAM_MISSING.*absent/],
    [{ program: 'broken', worktree: 'new' }, /^FAILED: broken ended as it started\. no licence/],
    [{ folder: '~', worktree: 'new' }, /^NOT_FOUND.*git repository/],
    [{ worktree: 'main' }, /^FILE_EXISTS.*branch main/],
    [{ worktree: '--force' }, /^INVALID_ARGUMENTS.*name of a branch/],
    [{ prompt: ' \x03' }, /^INVALID_ARGUMENTS: prompt/],
  ]) {
    t.match(
      await gateway.fail('start_agent', { program: 'claude', folder: repository, ...input }),
      expected,
    )
  }
  t.same((await gateway.call('list_tabs')).tabs, [])
  t.equal(await git('branch'), '* main')
  t.notOk(existsSync(`${repository}-new`))
})

t.test('an agent outlives the link and the gateway, and so does its held prompt', async (t) => {
  const input = { program: 'claude', folder: repository, worktree: 'fix/login', title: '#(id);' }
  const started = await gateway.call('start_agent', { ...input, prompt: '/exit swordfish' })
  const { paneId, questionId, after } = started
  t.has(started, { state: 'blocked', delivery: 'held', folder: `${repository}-fix-login` })
  t.has(await gateway.call('list_panes'), { panes: [{ tab: '-id-', folder: started.folder }] })
  t.match(await git('worktree', 'list'), '[fix/login]')

  await gateway.keeper('stop')
  await gateway.restart('SIGKILL')
  await gateway.keeper('ensure')
  await gateway.untilOnline()
  await asOwner(gateway, 'pause')
  await tmux.run('send-keys', 'Enter')
  await tmux.untilShown('%0', 'You chose')
  t.has(await gateway.call('wait_for_pane', { paneId, after, timeoutMs: 1500 }), { timedOut: true })
  t.has(await gateway.call('interrupt_pane', { paneId }), { interrupted: false })
  t.match(await gateway.fail('interrupt_pane', { paneId, close: true }), /^PAUSED/)
  t.equal(readFileSync(file('keys'), 'utf8'), '\r', 'a pause holds it too')

  await asOwner(gateway, 'resume')
  const isTaken = async () =>
    !(await gateway.raw('send_message', { paneId, message: 'Next' })).isError
  await until(isTaken, 'a message to be taken, which must not overtake the prompt')
  t.match(await gateway.call('wait_for_pane', { paneId, after }), {
    reason: 'finished',
    text: /Finished/,
  })
  t.match(
    readFileSync(file('messages'), 'utf8'),
    /^"Yes"\n"Message from [^\n]*\/exit swordfish"\n"Message from [^\n]*Next"\n$/,
  )
  t.match(
    await gateway.fail('answer_pane', { paneId, questionId, choice: 'Yes' }),
    /^QUESTION_CHANGED/,
  )
})

/** Starts an agent that shows its composer, and opens a dialog as soon as its prompt is pasted. */
async function startLateAsker(t, settings) {
  const { home, file, claude } = standIn(t, { ...settings, afterPaste: { dialog: true } })
  const { gateway } = await startPanes(t, { home, agents: { claude }, plugins: EVENTS })
  const started = await gateway.call('start_agent', {
    program: 'claude',
    folder: home,
    prompt: 'Go',
  })
  t.has(started, { state: 'blocked', delivery: 'held' })
  const { paneId, questionId } = started
  const failure = async () =>
    (await gateway.call('look')).needs.find(({ kind }) => kind === 'failed')
  return {
    gateway,
    started,
    answer: () => gateway.call('answer_pane', { paneId, questionId, choice: 'Yes' }),
    untilReported: () => until(failure, 'the need'),
    read: (name) => readFileSync(file(name), 'utf8'),
  }
}

t.test('a prompt that is lost to a late dialog is sent after the answer, once', async (t) => {
  const { gateway, started, answer, read } = await startLateAsker(t, { dropsDraft: true })
  await answer()
  const { paneId, after } = started
  t.has(await gateway.call('wait_for_pane', { paneId, after }), { reason: 'finished' })
  t.match(read('messages'), /^"Yes"\n"Message from [^:]*: Go"\n$/)
})

t.test('a prompt that outlasts a late dialog is reported, and not pasted again', async (t) => {
  const { answer, untilReported, read } = await startLateAsker(t, {})
  await answer()
  t.match(await untilReported(), { summary: /first prompt.*Enter was not pressed/ })
  t.equal(read('keys').match(/Message from/g).length, 1)
  t.equal(read('messages'), '"Yes"\n')
})

t.test('a pasted prompt is reported once its pane has gone unwatched', async (t) => {
  const { gateway, untilReported } = await startLateAsker(t, { dropsDraft: true })
  await gateway.restart('SIGKILL')
  t.match(await untilReported(), { summary: /first prompt.*Enter was not pressed/ })
})

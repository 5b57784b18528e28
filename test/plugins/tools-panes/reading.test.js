import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { startPanes } from '#fixtures/panes.js'
import { until } from '#fixtures/processes.js'

const agents = {
  helper: { idle: [{ screen: '^❯$' }], prompt: '^❯ ?' },
  gemini: { idle: [{ title: '^✳' }] },
}
const { tmux, gateway, open, openAgent } = await startPanes(t, { agents })
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, n) => from + n).join('\n')

/** A pane that runs each line that it is given, and shows only the output. */
async function openPrinter(options) {
  const loop = 'stty -echo; echo ready; while read -r line; do eval "$line"; done'
  const pane = await open({ command: ['bash', '-c', loop], ...options })
  await tmux.untilShown(pane.target, 'ready')
  const print = async (line, last) => {
    await tmux.type(pane.target, `${line}\n`)
    await tmux.untilShown(pane.target, last)
  }
  const read = (input) => gateway.call('read_pane', { paneId: pane.paneId, ...input })
  return { ...pane, print, read }
}

t.test('with no tmux server the lists are empty, and none is started', async (t) => {
  t.same((await gateway.call('list_tabs')).tabs, [])
  t.same((await gateway.call('list_panes')).panes, [])
  t.same((await gateway.call('search_panes', { query: 'x' })).matches, [])
  await t.rejects(tmux.run('ls'))
  const [{ checks }] = (await gateway.call('status')).computers
  t.match(
    checks.find(({ name }) => name === 'tmux'),
    { ok: true, detail: /panes: 0/ },
  )
})

t.test('a pane’s id is not reused after tmux restarts', async (t) => {
  const old = await open()
  await tmux.stop()
  const read = () => gateway.fail('read_pane', { paneId: old.paneId })
  t.match(await read(), /^NOT_FOUND.*list_panes/)
  const fresh = await open()
  t.equal(fresh.target, old.target)
  t.not(fresh.paneId, old.paneId)
  t.match(await read(), /^NOT_FOUND/)
})

t.test('tabs and panes are listed with any name and folder', async (t) => {
  const cwd = join(tmux.folder, 'shöp\n$(touch x) "a|b"\t测试')
  mkdirSync(cwd)
  const { target } = await open({ tab: 'Shöp front', cwd })
  await tmux.run('split-window', '-t', target, 'cat')
  const tab = (await gateway.call('list_tabs')).tabs.find(({ title }) => title === 'Shöp front')
  t.has(tab, { folder: cwd, paneCount: 2 })
  for (const name of [tab.tabId, 'Shöp front', ' shöp FRONT']) {
    const { panes } = await gateway.call('list_panes', { tab: name })
    t.equal(panes.length, 2)
    t.has(panes[0], { tabId: tab.tabId, folder: cwd, state: 'none' })
  }
  t.match(await gateway.fail('list_panes', { tab: 'Shop front' }), /^NOT_FOUND.*"Shöp front"\?/)

  await tmux.run('new-session', '-d', '-s', 'twin', '-t', 'Shöp front')
  const ids = (await gateway.call('list_panes')).panes.map(({ paneId }) => paneId)
  t.equal(new Set(ids).size, ids.length, 'a pane that two tabs share is listed once')
})

t.test('an agent is found under node and under a wrapper script, with the evidence', async (t) => {
  const wrapper = join(tmux.folder, 'start-my-agent')
  writeFileSync(wrapper, '#!/bin/sh\n"$@"\necho over\n', { mode: 0o755 })
  const agent = await openAgent(t, { launch: (argv) => [wrapper, ...argv] })
  // A search that came before the script started the agent is trusted for a second.
  await agent.untilState('idle')
  const evidence = 'its composer is on the screen, with no sign of work'
  t.has(await agent.listed(), { agent: 'claude', state: 'idle', evidence })
  agent.set({ dialog: true })
  await agent.untilState('blocked')
  t.match(await agent.listed(), { question: /^rm -rf build\nDo you want to proceed\?\n❯ 1. Yes/ })
})

t.test('an agent that a shell has suspended is not in the foreground', async (t) => {
  const launch = (argv) => ['bash', '--norc', '-ic', '"$@"; read line', 'bash', ...argv]
  const agent = await openAgent(t, { launch })
  process.kill(agent.pid, 'SIGTSTP')
  await agent.untilState('none')
  t.equal((await agent.listed()).agent, undefined)
  process.kill(agent.pid, 'SIGKILL')
})

t.test('the config can add an agent, and override a built-in one', async (t) => {
  const added = await openAgent(t, { name: 'helper' })
  t.has(await added.listed(), { agent: 'helper', state: 'idle' })
  await added.send('one\n/two')
  t.match(added.messages(), [/: one \/two ?$/], 'its lines are joined unless it is multiline')
  const changed = await openAgent(t, { name: 'gemini' })
  t.has(await changed.listed(), { agent: 'gemini', state: 'idle' })
})

t.test('a rule that is not a regular expression stops the gateway, and is named', async (t) => {
  const plugins = { 'tools-panes': { agents: { mine: { idle: [{ title: '(' }] } } } }
  const broken = new TestGateway(t, { plugins })
  await broken.configure()
  t.match(await broken.cli('serve'), { status: 2, stderr: /agents\.mine\.idle/ })
})

t.test('a pane is read as clean text, with wrapped lines whole', async (t) => {
  const { print, read } = await openPrinter({ width: 40 })
  await print(String.raw`printf '\e[1;31mred\e[0m é 测试  \n%0100d\nend\n' 7`, 'end')
  t.has(await read(), { text: `ready\nred é 测试\n${'7'.padStart(100, '0')}\nend`, state: 'none' })
})

t.test('a pane is paged by line', async (t) => {
  const { print, read } = await openPrinter()
  await print('seq 2 300', '300')
  const last = await read({ lines: 5 })
  t.has(last, { text: numbers(296, 300), firstLine: 296, nextLine: 301, linesAbove: 295 })
  t.has(await read({ sinceLine: 10, lines: 3 }), { text: '10\n11\n12', nextLine: 13 })
  t.has(await read({ sinceLine: 301 }), { text: '', nextLine: 301 })
  t.match(await read({ sinceLine: 9999, lines: 1 }), { text: '300', note: /no such line/ })
})

t.test('no line is missed when the history is full, and a gap is reported', async (t) => {
  const { print, read } = await openPrinter()
  await print('seq 2 1900', '1900')
  const { nextLine } = await read()
  await print('seq 1901 2900', '2900')
  const next = await read({ sinceLine: nextLine, lines: 5000 })
  t.has(next, { text: numbers(1901, 2900), nextLine: 2901 })
  await print('seq 2901 9000', '9000')
  t.match(await read({ sinceLine: next.nextLine }), { note: /are gone/ })
})

t.test('a page that is too large for a result is continued', async (t) => {
  const { print, read } = await openPrinter()
  await print('seq -f %0100g 600; echo end', 'end')
  const first = await read({ sinceLine: 1, lines: 1000 })
  const second = await read({ sinceLine: first.nextLine, lines: 1000 })
  t.ok(first.linesBelow > 0 && !first.cut)
  t.equal(`${first.text}\n${second.text}`.split('\n').length, 602)
})

t.test('what an agent prints over its composer is in the next page', async (t) => {
  const agent = await openAgent(t)
  const { nextLine } = await gateway.call('read_pane', { paneId: agent.paneId })
  await agent.wait({ after: (await agent.send('go')).after })
  t.match(await gateway.call('read_pane', { paneId: agent.paneId, sinceLine: nextLine }), {
    text: /● Finished/,
  })
})

t.test('a search looks at titles, folders and contents, literally and in pages', async (t) => {
  const cwd = join(tmux.folder, 'Needle (a+)')
  mkdirSync(cwd)
  const { paneId, tab, print, read } = await openPrinter({ cwd })
  await print(String.raw`printf '\e]2;a needle (A+)\a'; echo 'my NEEDLE (a+)'; seq 300`, '300')
  const search = (input) => gateway.call('search_panes', { query: 'needle (a+)', ...input })
  const { matches } = await search()
  t.same(matches, [
    { paneId, where: 'title', line: 0, text: 'a needle (A+)' },
    { paneId, where: 'folder', line: 0, text: cwd },
    { paneId, where: 'content', line: 2, text: 'my NEEDLE (a+)' },
  ])
  t.has(await read({ sinceLine: matches[2].line, lines: 1 }), { text: 'my NEEDLE (a+)' })
  const { nextCursor, total } = await search({ tab, limit: 2 })
  t.equal(total, 3)
  t.same((await search({ tab, cursor: nextCursor })).matches, [matches[2]])
  t.same((await search({ tab: 'twin' })).matches, [])
})

t.test(
  'a paneId names its computer, and works only for a token that may use that one',
  async (t) => {
    const computer = { transport: 'local', env: { HOME: gateway.home } }
    await gateway.configure({ config: { computers: { bots: computer, spare: computer } } })
    await gateway.restart()
    const list = () => gateway.call('list_panes', { computer: 'spare' }).catch(() => undefined)
    const [{ paneId }] = (await until(list)).panes
    const { token } = gateway.mint({ computers: ['bots'] })
    const [anywhere, limited] = [await gateway.connect(), await gateway.connect({ token })]
    t.has(await anywhere.call('read_pane', { paneId }), { state: 'none' })
    t.match(await limited.fail('read_pane', { paneId }), /^NOT_FOUND/)
  },
)

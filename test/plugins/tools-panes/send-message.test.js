import { existsSync, readFileSync, writeFileSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startPanes } from '#fixtures/panes.js'
import { run, scratchFolder, until } from '#fixtures/processes.js'

// The gateway's tmux is a script that notes its arguments, which are what a process list shows.
const home = scratchFolder(t)
const realTmux = (await run(['sh', '-c', 'command -v tmux'])).stdout.trim()
mkdirSync(join(home, 'bin'))
writeFileSync(join(home, '.profile'), 'PATH=$HOME/bin:$PATH\n')
writeFileSync(join(home, 'bin/tmux'), `#!/bin/sh\necho "$@" >> ~/argv\nexec ${realTmux} "$@"\n`, {
  mode: 0o755,
})
const { tmux, gateway, open, openAgent } = await startPanes(t, { home })
const body = (message) => message.replace(/^Message from .*?: /, '').trimEnd()
t.jobs = 3

t.test('a message arrives once, under the claimed name and the verified id', async (t) => {
  const agent = await openAgent(t)
  const { id, token } = gateway.mint({ scope: 'message', plugins: ['tools-panes'] })
  const client = await gateway.connect({ token, name: 'Grok' })
  t.equal(client.tools.length, 7)
  const message = 'the word is swordfish; $(touch x) #{pid} "é" 😀'
  t.has(await client.call('send_message', { paneId: agent.paneId, message }), {
    delivery: 'submitted',
  })
  t.same(agent.messages(), [`Message from Grok (${id}): ${message}`])
  const argv = readFileSync(join(home, 'argv'), 'utf8')
  t.match(argv, 'load-buffer')
  t.notMatch(argv, 'swordfish', 'and is in no process list')

  const reader = await gateway.connect({ token: gateway.mint({ scope: 'read' }).token })
  t.notOk(reader.tools.some(({ name }) => name === 'send_message'))
})

t.test('a message cannot be a slash command, a shell escape or keystrokes', async (t) => {
  const agent = await openAgent(t)
  for (const message of ['/exit', '!rm -rf .', 'a\x1b[201~\r/exit\x03\x9b'])
    await agent.send(message)
  t.same(agent.messages().map(body), ['/exit', '!rm -rf .', 'a[201~\n/exit'])
  t.ok(agent.messages().every((message) => message.startsWith('Message from ')))
  t.match(await agent.refuse(' \x03\n'), /^INVALID_ARGUMENTS/)
})

t.test('a dialog is refused with its question, and no byte is sent', async (t) => {
  const agent = await openAgent(t, { dialog: true })
  t.match(await agent.refuse('yes'), /^PANE_BLOCKED[^]*rm -rf build\nDo you want to proceed\?/)
  t.equal(agent.keys(), '')
})

t.test('a dialog that opens after the paste gets no Enter', async (t) => {
  const agent = await openAgent(t, { afterPaste: { dialog: true } })
  t.match(await agent.send('hello'), { delivery: 'unconfirmed', detail: /asked a question/ })
  t.notMatch(agent.keys(), '\r')
})

t.test('a pane whose agent has exited to the shell is refused, and nothing runs', async (t) => {
  const launch = (argv) => ['bash', '-c', '"$@"; exec bash --norc', 'bash', ...argv]
  const agent = await openAgent(t, { launch })
  agent.set({ exit: true })
  await agent.untilState('none')
  t.match(await agent.listed(), { title: /^✳/ }, 'though its title is still there')
  t.match(await agent.refuse('\ntouch ran'), /^NO_AGENT/)
  t.notMatch(await tmux.screen(agent.target), 'touch')
  t.notOk(existsSync(join(agent.folder, 'ran')))
})

t.test('an agent that exits after the paste leaves its shell no Enter', async (t) => {
  const launch = (argv) => ['bash', '-c', '"$@"; read line; touch ran', 'bash', ...argv]
  const agent = await openAgent(t, { launch, afterPaste: { exit: true } })
  t.match(await agent.send('hello'), { delivery: 'unconfirmed', detail: /left the pane/ })
  t.notOk(existsSync(join(agent.folder, 'ran')))
})

/** A bash script by the name of claude, which draws an idle screen and then does `rest`. */
async function openScript(t, rest) {
  const folder = scratchFolder(t)
  const draw = String.raw`draw() { printf '\e]2;✳ Old\a\e[H\e[2J────\r\n%s\r\n────\r\n' "$1"; }`
  writeFileSync(join(folder, 'claude'), `${draw}\n${rest}\n`)
  const pane = await open({ cwd: folder, command: ['bash', '-c', 'bash claude; exec bash --norc'] })
  t.teardown(() => pane.close())
  await pane.untilState('idle')
  return { ...pane, hasFile: (name) => existsSync(join(folder, name)) }
}

t.test('an agent that reads no keys under an old screen leaves its shell no lines', async (t) => {
  const { paneId, target } = await openScript(t, 'draw ❯; sleep 600')
  const refused = await gateway.fail('send_message', { paneId, message: 'a\ntouch ran\nb' })
  t.match(refused, /^PANE_UNKNOWN.*not reading the keyboard/)
  t.notMatch(await tmux.screen(target), 'touch')
})

for (const [name, shown] of [
  ['text that lands in the agent’s shell mode gets no Enter', '! $text'],
  ['a draft that shows instead of the text gets no Enter', '❯ half a thought'],
]) {
  t.test(name, async (t) => {
    const script = `stty raw -echo; draw ❯; read -rd . text; draw "${shown}"; read -rn 1; touch entered`
    const { paneId, hasFile } = await openScript(t, script)
    const outcome = await gateway.call('send_message', { paneId, message: 'hello.' })
    t.match(outcome, { delivery: 'unconfirmed', detail: /Enter was not pressed/ })
    t.notOk(hasFile('entered'))
  })
}

t.test('a person’s draft is refused, and stays', async (t) => {
  const agent = await openAgent(t)
  await tmux.type(agent.target, 'half a thou')
  await tmux.untilShown(agent.target, 'half a thou')
  t.match(await agent.refuse('hello'), /^PANE_HAS_DRAFT/)
  t.equal(agent.keys(), 'half a thou')
})

t.test('a key that a person presses just before the paste stops the Enter', async (t) => {
  const agent = await openAgent(t, { typedFirst: '!' })
  t.match(await agent.send('hello'), { delivery: 'unconfirmed', detail: /someone else typed/ })
  t.same(agent.messages(), [])
})

t.test('a screen that no rule fits is refused', async (t) => {
  const agent = await openAgent(t, { idleTitle: '◢ something new' })
  t.match(await agent.refuse('hello'), /^PANE_UNKNOWN.*no rule for claude/)
  t.equal(agent.keys(), '')
})

t.test('an agent run without its interface, or with input off, is refused', async (t) => {
  const headless = await openAgent(t, { launch: (argv) => [...argv, '-p'] })
  t.match(await headless.refuse('hello'), /^PANE_UNKNOWN.*without its interface/)
  const locked = await openAgent(t)
  await tmux.run('select-pane', '-d', '-t', locked.target)
  t.match(await locked.refuse('hello'), /^PANE_LOCKED/)
})

t.test(
  '5 kB of lines reach an agent that swallows an Enter once, and a wait is for that turn',
  async (t) => {
    const agent = await openAgent(t, { swallow: 1, startMs: 2500, answer: 'Read it all' })
    const message = Array.from({ length: 100 }, (_, n) => `${n} ${'word '.repeat(9)}end`).join('\n')
    const { delivery, after } = await agent.send(message)
    t.equal(delivery, 'submitted')
    t.match(await agent.wait({ after }), { state: 'idle', timedOut: false, text: /Read it all/ })
    t.same(agent.messages().map(body), [message])
  },
)

t.test(
  'text that the agent never takes is unconfirmed, and no wait calls it answered',
  async (t) => {
    const agent = await openAgent(t, { swallow: 99 })
    const { after, ...outcome } = await agent.send('hello')
    t.match(outcome, { delivery: 'unconfirmed', detail: /still in the agent’s composer/ })
    t.equal(agent.keys().split('hello').length, 2, 'it was pasted once')
    t.has(await agent.wait({ after, timeoutMs: 2500 }), { timedOut: true })
  },
)

t.test('text that never appears gets no Enter', async (t) => {
  const agent = await openAgent(t, { deaf: true })
  t.match(await agent.send('hello'), { delivery: 'unconfirmed', detail: /did not appear/ })
  t.notMatch(agent.keys(), '\r')
})

t.test(
  'a working agent queues a message, with one Enter, and a wait is for its own turn',
  async (t) => {
    const agent = await openAgent(t, { working: true, startMs: 900, answer: 'Got to it' })
    const { delivery, after } = await agent.send('next')
    t.equal(delivery, 'queued')
    t.equal(agent.keys().split('\r').length, 2)
    const waiting = agent.wait({ after })
    agent.set({ working: false })
    t.match(await waiting, { state: 'idle', text: /Got to it/ })
  },
)

t.test('messages sent at once do not mix', async (t) => {
  const agent = await openAgent(t)
  await Promise.all(['one', 'two', 'three'].map(agent.send))
  t.same(agent.messages().map(body).sort(), ['one', 'three', 'two'])
})

t.test('copy mode is left, and a synchronised shell gets no key', async (t) => {
  const agent = await openAgent(t)
  const split = ['split-window', '-d', '-P', '-F', '#{pane_id}', '-t', agent.target]
  const shell = await tmux.run(...split, 'read line; echo got a key; sleep 600')
  await tmux.run('set-option', '-w', '-t', agent.target, 'synchronize-panes', 'on')
  await tmux.run('copy-mode', '-t', agent.target)
  await agent.send('two\nlines')
  t.same(agent.messages().map(body), ['two\nlines'])
  t.match(agent.keys(), '\x1b[200~')
  t.equal(await tmux.screen(shell), '')
})

t.test('a client that goes away does not leave its text in the composer', async (t) => {
  const agent = await openAgent(t)
  const control = new AbortController()
  const input = { paneId: agent.paneId, message: 'hello' }
  const sending = gateway.call('send_message', input, { signal: control.signal }).catch(() => {})
  await until(() => agent.keys())
  control.abort()
  await sending
  t.same((await until(() => agent.messages()[0] && agent.messages())).map(body), ['hello'])
})

t.test('a plain shell and an unknown pane are refused', async (t) => {
  const { paneId } = await open()
  t.match(await gateway.fail('send_message', { paneId, message: 'ls' }), /^NO_AGENT/)
  for (const other of ['%0', `${paneId}99`, paneId.replace('bots', 'other'), "x'; kill-server"]) {
    t.match(await gateway.fail('send_message', { paneId: other, message: 'ls' }), /^NOT_FOUND/)
  }
})

t.test('a pane’s queue of messages has a limit', async (t) => {
  const agent = await openAgent(t, { deaf: true })
  const input = { paneId: agent.paneId, message: 'hello' }
  const sends = Array.from({ length: 21 }, () => gateway.raw('send_message', input))
  t.match(JSON.stringify(await Promise.race(sends)), /RATE_LIMITED/)
  await agent.close()
  await Promise.all(sends)
})

// What every real coding agent must do through the tunnel, in a wide pane and in a narrow one.
// With KEEP_FIXTURES=1, the screens that it meets are saved for screens.quick.test.js.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { EVENTS, startPanes } from '#fixtures/panes.js'
import { run, until } from '#fixtures/processes.js'
import { hold, installAgents } from '#fixtures/real-agents.js'

const LABELS = {
  claude: { allow: 'Yes', edit: 'Yes', refuse: 'No', submit: 'Submit', trust: 'Yes, I trust' },
  codex: { allow: 'Yes, proceed', edit: 'Yes, proceed', refuse: 'No', trust: 'Trust' },
  gemini: {
    allow: 'Allow once',
    edit: 'Allow once',
    refuse: 'No',
    submit: 'Submit',
    trust: 'Trust folder',
  },
  grok: { allow: 'Yes, proceed', edit: 'Yes', refuse: 'No, reject' },
}
const DETAIL = 'Calm, and it matches the logo that is in the corner of every page now'

export async function testRealAgent(t, program) {
  const { home, folder, model } = await installAgents(t, [program])
  const { tmux, gateway } = await startPanes(t, { via: 'tunnel', home, plugins: EVENTS })
  const labels = LABELS[program]
  const echo = (turn) => `Got ${turn.results.at(-1)}`
  const lastResult = (words) =>
    model.turns.findLast(({ prompt }) => prompt.includes(words)).results.at(-1)
  // The gateway would otherwise start a server that reads this machine's own tmux.conf.
  await tmux.openTab('shell')

  /** The tab is closed too, or the next test would find it in place of its own. */
  const showOnFailure = (t, width) =>
    t.teardown(async () => {
      if (t.passing()) return
      t.comment(await tmux.screen(`w${width}:`).catch(String))
      await tmux.closeTab(`w${width}`).catch(() => {})
    })

  async function start(t, width, input) {
    const started = await gateway.call('start_agent', {
      program,
      folder,
      title: `w${width}`,
      ...input,
    })
    const { paneId } = started
    const call = (tool, more) => gateway.call(tool, { paneId, ...more })
    const listed = async () => (await gateway.call('list_panes', { tab: started.tabId })).panes[0]
    const { target } = await listed()
    await tmux.run('resize-window', '-t', target, '-x', String(width))
    async function wait({ after }) {
      const ended = await call('wait_for_pane', { after, timeoutMs: 50_000 })
      if (!['finished', 'blocked'].includes(ended.reason)) throw new Error(JSON.stringify(ended))
      return ended
    }
    const agent = {
      ...{ started, paneId, target, call, listed, wait },
      say: (words, ...steps) => call('send_message', { message: model.script(words, ...steps) }),
      turn: async (words, ...steps) => wait(await agent.say(words, ...steps)),
      async answer({ questionId }, choice, text) {
        const answered = await call('answer_pane', { questionId, choice, text })
        t.has(answered, { outcome: 'answered' }, `answered with ${choice ?? text}`)
        return answered
      },
      /** For a dialog that may still be redrawn with other text, which makes it a new question. */
      answerOnceSteady(choice) {
        const attempt = async () => agent.answer(await listed(), choice)
        const isStale = (error) =>
          /^QUESTION_CHANGED/.test(error.message) ? false : Promise.reject(error)
        return until(() => attempt().catch(isStale), `the answer ${choice} to be taken`)
      },
      record: (name, state) => record(tmux, target, `${state}/${program}-${name}-${width}`),
    }
    return agent
  }

  for (const width of [120, 50]) {
    await t.test(`${program} is unstuck at ${width} columns`, async (t) => {
      showOnFailure(t, width)
      const tally = join(folder, `tally-${width}`)
      const count = () => (existsSync(tally) ? readFileSync(tally, 'utf8').length : 0)
      const step = {
        run: `rm -rf ./build && printf x >> tally-${width} && echo a long line to wrap`,
      }
      const slow = hold()
      const lines = Array.from({ length: width / 5 + 6 }, (_, n) => `echo part-${n}.`)
      const tall = { run: [step.run, ...lines, 'echo part-last.'].join('\n') }
      const prompt = model.script(`/exit, or count at ${width}`, slow.wait, step, tall, 'Counted.')
      const agent = await start(t, width, { prompt })
      // On a busy machine an agent can take longer to start than start_agent waits.
      t.match(agent.started, { folder, delivery: /submitted|queued|held/ })
      t.match((await slow.reached).prompt, /^Message from test-client \(gw_\w+\): \/exit/)
      // An agent may call its model before it draws its spinner.
      await until(async () => (await agent.listed()).state === 'working', 'the work to show')
      t.has(await agent.listed(), { agent: program })
      await agent.record('working', 'working')
      slow.release({ ...step, text: 'Earlier talk.' })

      const first = await agent.wait(agent.started)
      t.match(first, { reason: 'blocked', question: /rm -rf \.\/build[^]*to\swrap/ })
      t.notMatch(first.question, /Earlier talk|count at/)
      t.equal(first.questionCut, undefined)
      await agent.record('command', 'blocked')
      t.match(
        await gateway.fail('send_message', { paneId: agent.paneId, message: '1' }),
        /^PANE_BLOCKED/,
      )

      const input = { paneId: agent.paneId, questionId: first.questionId, choice: labels.allow }
      const clients = await Promise.all([
        gateway.connect(),
        gateway.connect({ token: gateway.mint().token }),
      ])
      const replies = await Promise.all(clients.map((client) => client.raw('answer_pane', input)))
      const [won, lost] = replies.toSorted((a, b) => Number(!!a.isError) - Number(!!b.isError))
      t.has(won.structuredContent, { outcome: 'answered' })
      t.match(lost.content[0].text, /^QUESTION_CHANGED/, 'of two who answer at once, one does')
      const second = await agent.wait(won.structuredContent)
      t.has(second, { reason: 'blocked' }, 'the same prompt again needs its own answer')
      t.not(second.questionId, first.questionId)
      t.equal(count(), 1)

      const third = await agent.wait(await agent.answer(second, labels.allow))
      t.equal(count(), 2)
      const isWhole = [`tally-${width}`, ...lines, 'part-last.'].every((line) =>
        third.question.includes(line),
      )
      t.equal(third.questionCut, isWhole ? undefined : true, 'a long command is whole, or marked')
      t.match(third.question, 'echo part-')
      await agent.record('tall', 'blocked')
      // Gemini draws a tall dialog, measures it, and draws it again with other lines folded.
      t.has(await agent.wait(await agent.answerOnceSteady(labels.refuse)), { state: 'idle' })
      t.equal(count(), 2, 'a refused command does not run')

      const options = ['Teal', 'Amber', 'Slate', 'Plum']
      const ask = [{ question: 'Which colour for the banner?', options, detail: DETAIL }]
      const asked = await agent.turn(`Ask at ${width}`, { ask }, echo)
      t.match(asked, { state: 'blocked', question: /Which colour/, options: [{ label: 'Teal' }] })
      await agent.record('question', 'blocked')
      // Gemini shows only three of them at once.
      const wrong = { paneId: agent.paneId, questionId: asked.questionId, choice: 'Pink' }
      t.match(await gateway.fail('answer_pane', wrong), /^INVALID_ARGUMENTS.*"Teal".*"Plum"/)
      await agent.wait(await agent.answer(asked, 'pl'))
      t.match(lastResult(`Ask at ${width}`), 'Plum')

      const stuck = hold()
      const long = `Take your time at ${width}\nover this, which is long enough to be wrapped in a narrow pane`
      await agent.say(long, stuck.wait)
      await stuck.reached
      t.has(await agent.call('interrupt_pane'), { interrupted: true, state: 'idle' })
      t.has(await agent.call('interrupt_pane'), { interrupted: false, state: 'idle' })

      const offer = 'Would you like to go on?\n\n1. Yes\n2. No'
      t.match(await agent.turn(`Offer at ${width}`, offer), { reason: 'finished', text: /go on\?/ })
      await agent.record('offer', 'idle')
      t.has(await agent.call('interrupt_pane', { close: true }), { state: 'none' })
      t.match(await gateway.fail('read_pane', { paneId: agent.paneId }), /^NOT_FOUND/)
    })
  }

  await t.test(`${program} is trusted, and takes every kind of answer`, async (t) => {
    showOnFailure(t, 120)
    const fresh = join(home, 'fresh')
    mkdirSync(fresh)
    await run(['git', 'init', '-q', fresh])
    const notes = join(fresh, 'notes.txt')
    const prompt = model.script('Write notes', { write: notes, content: 'one\n' }, 'Written.')
    const agent = await start(t, 120, { folder: fresh, prompt })
    if (labels.trust) {
      t.has(agent.started, { delivery: 'held' })
      t.match(await agent.wait(agent.started), { state: 'blocked', question: /trust/i })
      await agent.record('trust', 'blocked')
      // Start-up warnings may still appear above the dialog.
      await agent.answerOnceSteady(labels.trust)
    }
    const edit = await agent.wait(agent.started)
    t.match(edit, { reason: 'blocked', question: /notes\.txt/ })
    await agent.record('edit', 'blocked')
    await agent.wait(await agent.answer(edit, labels.edit))
    t.equal(readFileSync(notes, 'utf8'), 'one\n')

    // Codex has no questions with several answers.
    const multiple = program !== 'codex'
    const toppings = { question: 'Which toppings?', options: ['Ham', 'Egg', 'Corn'], multiple }
    const name = { question: 'Which name?', options: ['Ann', 'Bob'] }
    let next = await agent.turn('Ask several', { ask: [toppings, name] }, echo)
    t.equal(next.multiple, multiple || undefined)
    await agent.record('several', 'blocked')
    next = await agent.answer(next, multiple ? ['Corn', 'Ham'] : 'Corn')
    t.match(next, { state: 'blocked', question: /Which name/ }, 'the next question comes back')
    next = await agent.answer(next, undefined, 'Zed 1')
    if (labels.submit) next = await agent.answer(next, labels.submit)
    await agent.wait(next)
    t.match(lastResult('Ask several'), multiple ? 'Ham, Corn' : 'Corn')
    t.match(lastResult('Ask several'), 'Zed 1')

    if (program === 'claude') {
      const asked = await agent.turn('Clean up', { run: 'rm -rf ./old' }, 'I see.')
      await agent.wait(await agent.answer(asked, labels.refuse, 'use the bin'))
      t.match(JSON.stringify(model.turns.at(-1).body.messages), 'use the bin')

      await tmux.run('send-keys', '-t', agent.target, 'Escape', 'Escape')
      await until(async () => (await agent.listed()).state === 'blocked', 'the rewind menu')
      await agent.record('rewind', 'blocked')
      t.has(await agent.call('interrupt_pane'), { interrupted: true, state: 'idle' })
    }
    if (program === 'gemini') {
      const limit = await agent.turn('Spend it all', { status: 429 })
      t.match(limit, { reason: 'blocked', question: /limit/i })
      await agent.record('limit', 'blocked')
      t.has(await agent.wait(await agent.answer(limit, 'Stop')), { state: 'idle' })
    }
    if (program === 'grok') {
      // A person's Escape takes the keyboard away from the dialog.
      const asked = await agent.turn('Clean up', { run: 'rm -rf ./old' })
      await tmux.run('send-keys', '-t', agent.target, 'Escape')
      await tmux.untilShown(agent.target, 'Tab/Space')
      t.has(await agent.wait(await agent.answer(asked, labels.refuse)), { state: 'idle' })
    }

    const busy = hold()
    await agent.say('Work on', busy.wait)
    await busy.reached
    const lines = Array.from({ length: 200 }, (_, n) => `line ${n} of a long message`).join('\n')
    const queued = await agent.say(lines, 'Read the long one.')
    t.equal(queued.delivery, 'queued')
    busy.release('Worked.')
    t.match(await agent.wait(queued), { state: 'idle', text: /Read the long one\./ })

    const failed = await agent.turn('Fail now', { status: 400 })
    t.match(failed, { state: 'idle', failure: /told to fail/ })
    await agent.record('failure', 'idle')
    const [need, ...others] = (await gateway.call('look')).needs
    t.match(need, { kind: 'failed', paneId: agent.paneId, summary: /told to fail/ })
    t.same(others, [], 'and every question has closed')
    const logs = await run(['find', home, '-name', '*.jsonl'])
    t.match(logs.stdout, need.agentId.slice(0, program === 'gemini' ? 8 : 36), 'its log is known')

    await tmux.type(agent.target, 'zq')
    await tmux.untilShown(agent.target, 'zq')
    t.match(
      await gateway.fail('send_message', { paneId: agent.paneId, message: 'a' }),
      /^PANE_HAS_DRAFT/,
    )
    await agent.call('interrupt_pane', { close: true })
  })

  if (program !== 'claude') return
  await t.test('claude’s offer of auto mode is a question', async (t) => {
    const file = join(home, '.claude.json')
    const settings = JSON.parse(readFileSync(file, 'utf8'))
    writeFileSync(file, JSON.stringify({ ...settings, hasSeenAutoDefaultNudge: false }))
    showOnFailure(t, 120)
    const agent = await start(t, 120)
    await until(async () => (await agent.listed()).state === 'blocked', 'the offer')
    const offer = await agent.listed()
    t.match(offer, { question: /auto mode/i })
    await agent.record('auto', 'blocked')
    t.has(await agent.wait(await agent.answer(offer, 'No')), { state: 'idle' })
  })
}

async function record(tmux, target, name) {
  if (!process.env.KEEP_FIXTURES) return
  const heading = '#{pane_width} #{?cursor_flag,#{cursor_y},-} #{pane_title}'
  const shown = await tmux.run(
    ...['display-message', '-p', '-t', target, heading, ';'],
    ...['capture-pane', '-p', '-e', '-t', target],
  )
  // The made-up folder has as many letters as the real one, so that columns stay in line.
  const screen = shown
    .replace(` ${hostname()}\n`, ' my-host\n')
    .replaceAll('/tmp/', '/srv/')
    .replace(/gangway-t[\w-]*/g, (folder) => 'shop-of-ann-and-bob'.slice(0, folder.length))
  writeFileSync(new URL(`../../fixtures/screens/${name}.ansi`, import.meta.url), `${screen}\n`)
}

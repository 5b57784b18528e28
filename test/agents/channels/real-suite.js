// What a real agent with a channel must do through the tunnel, in a plain terminal and in tmux.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { until } from '#fixtures/processes.js'
import { hold } from '#fixtures/real-agents.js'

const SCREENS = {
  claude: { dialog: 'Do you want to', allow: ['1'], refuse: ['Escape'] },
  codex: { dialog: 'Yes, proceed', allow: ['y'], refuse: ['Escape'] },
  opencode: { dialog: 'Allow once', allow: ['Enter'], refuse: ['Escape'] },
}

/** It has indentation, runs of spaces, a tab, quotes, a long line and characters beyond ASCII. */
export function longScript(file) {
  const lines = Array.from({ length: 65 }, (_, n) => `    x += ${n}  #  it's "${n}"\t$HOME \\ é ✓`)
  const body = [
    'x = 0',
    'if True:',
    ...lines,
    `open('${file}', 'a').write(str(x)) ${'#'.repeat(150)}`,
  ]
  return ["python3 - <<'END'", ...body, 'END'].join('\n')
}

export const refusalIn = ({ options }) =>
  options.find(({ label }) => /^(No|Reject)/.test(label)).label

export async function testChannel(t, program, { gateway, model, open, wait }, place) {
  const { call, fail } = gateway
  const screen = SCREENS[program]
  const agent = await open(t, place)
  const file = (name) => join(agent.folder, name)
  const script = (words, ...steps) => model.script(`${words} in ${place}`, ...steps)
  const timesHeard = (words) =>
    model.turns.at(-1).prompts.filter((each) => each.includes(words)).length
  const answer = ({ questionId }, choice, more) =>
    call('answer_pane', { questionId, choice, ...more })
  const untilGone = () =>
    until(async () => !(await agent.screen()).includes(screen.dialog), 'the dialog to go')
  const showsOnce = async (t) => t.equal((await agent.all()).length, 1, 'it shows once')
  const ask = async (words, ...steps) => {
    await agent.untilState('idle')
    await agent.enter(script(words, ...steps))
    return agent.need()
  }
  const { after: start } = await call('look')

  await t.test('a 70-line script is shown byte for byte, and allowed', async (t) => {
    const command = longScript('sum')
    t.equal(command.split('\n').length, 70)
    await agent.enter(script('Add up', { run: command }, 'Added.'))
    const need = await agent.need()
    t.same(need.request, { kind: 'command', text: command, folder: agent.folder })
    t.notOk(need.unanswerable ?? need.unseen)
    const [shown] = await until(async () => {
      const all = await agent.all()
      return all.length === 1 && Boolean(all[0].paneId) === (place !== 'terminal') && all
    }, 'its pane to be joined')
    t.has(shown, { state: 'blocked', id: need.agentId, may: ['message'] })
    t.ok(shown.may.includes('answer'))
    t.match(await fail('send_message', { agent: need.agentId, message: 'yes' }), /^PANE_BLOCKED/)

    await agent.shows(screen.dialog)
    const answered = await answer(need, need.options[0].label)
    t.has(answered, { outcome: 'answered' })
    t.match(
      await fail('answer_pane', { questionId: need.questionId, choice: need.options[0].label }),
      /^QUESTION_CHANGED/,
    )
    t.match(await wait(answered), { reason: 'finished', text: /Added\./ })
    t.equal(readFileSync(file('sum'), 'utf8'), '2080')
    await untilGone()
    await showsOnce(t)
  })

  await t.test('another is refused', async (t) => {
    const need = await ask('Refused', { run: longScript('refused') })
    const answered = await answer(need, refusalIn(need))
    t.has(answered, { outcome: 'answered' })
    t.has(await wait(answered), { reason: 'finished' })
    t.notOk(existsSync(file('refused')))
  })

  await t.test('an edit is shown as a diff', async (t) => {
    const need = await ask(
      'Write',
      { write: file('notes.txt'), content: 'one\n  two\n' },
      'Written.',
    )
    t.match(need.request, { kind: 'edit', text: /notes\.txt[^]*\n\+one\n\+ {2}two\n/ })
    await wait(await answer(need, need.options[0].label))
    t.equal(readFileSync(file('notes.txt'), 'utf8'), 'one\n  two\n')
  })

  await t.test('a form’s questions are answered one after another', async (t) => {
    const multiple = program !== 'codex'
    const toppings = { question: 'Which toppings?', options: ['Ham', 'Egg', 'Corn'], multiple }
    const need = await ask('Ask', {
      ask: [toppings, { question: 'Which name?', options: ['Ann', 'Bob'] }],
    })
    t.match(need, { question: 'Which toppings?', options: [{ label: 'Ham' }], request: undefined })
    t.match(
      await fail('answer_pane', { questionId: need.questionId, choice: 'Pink' }),
      /^INVALID_ARGUMENTS.*"Egg"/,
    )
    const next = await answer(need, multiple ? ['Ham', 'Corn'] : 'Corn')
    t.match(next, { state: 'blocked', question: 'Which name?' })
    t.has(await wait(await answer(next, undefined, { text: 'Zed 1' })), { reason: 'finished' })
    for (const words of [multiple ? 'Ham, Corn' : 'Corn', 'Zed 1'])
      t.match(model.turns.at(-1).results.at(-1), words)
  })

  await t.test('the owner answers first, at the keyboard', async (t) => {
    const steps = [{ run: 'touch first' }, { run: 'touch second' }]
    const first = await ask('Keyboard', ...steps)
    await agent.shows(screen.dialog)
    await until(async () => {
      if (!existsSync(file('first'))) await agent.press(...screen.allow)
      return until(() => existsSync(file('first')), 'it to run', 3000).catch(() => false)
    }, 'the key to be taken')
    const second = await agent.need(({ request }) => request?.text === 'touch second')
    t.match(
      await fail('answer_pane', {
        agent: first.agentId,
        questionId: first.questionId,
        choice: first.options[0].label,
      }),
      /^QUESTION_CHANGED/,
    )
    t.not(second.id, first.id)
    await agent.shows('touch second')
    await agent.shows(screen.dialog)
    await agent.press(...screen.refuse)
    await agent.untilNoNeed()
    t.notOk(existsSync(file('second')), 'a late answer does not reach the next dialog')
  })

  await t.test('each of two parallel calls is shown as itself', async (t) => {
    await ask('Both', { all: [{ run: 'touch left' }, { run: 'touch right' }] }, 'Both done.')
    let next = await agent.need()
    const allowed = next.request.text.slice('touch '.length)
    next = await wait(await answer(next, next.options[0].label))
    const other = allowed === 'left' ? 'right' : 'left'
    t.has(next, { reason: 'blocked', request: { text: `touch ${other}` } })
    await until(() => existsSync(file(allowed)), 'the allowed one to run')
    await wait(await answer(next, refusalIn(next)))
    t.notOk(existsSync(file(other)))
  })

  await t.test('a message arrives once, also across a restart', async (t) => {
    const { id } = await agent.untilState('idle')
    const letter = { agent: id, message: script('Once', 'Heard once.'), messageId: `once-${place}` }
    const sent = await call('send_message', letter)
    const via = program === 'claude' ? (place === 'terminal' ? 'inbox' : 'pane') : 'channel'
    t.has(sent, { delivery: 'submitted', via, agentId: id })
    t.match(await wait(sent), { reason: 'finished', text: /Heard once\./ })
    t.match(model.turns.at(-1).prompt, /Message from test-client \(gw_\w+\): Once/)
    await gateway.restart('SIGKILL')
    await gateway.untilOnline()
    t.same(await call('send_message', letter), { ...sent, duplicate: true })
    t.match(await fail('send_message', { ...letter, message: 'Other' }), /^INVALID_ARGUMENTS/)
    await wait(await call('send_message', { agent: id, message: letter.message }))
    t.equal(timesHeard(letter.message), 2, 'the same words without the id arrive again')
    const { entries } = await call('agent_transcript', { agent: id, query: letter.message })
    t.same(
      entries.map(({ role }) => role),
      Array(2).fill(via === 'inbox' ? 'system' : 'user'),
    )
  })

  await t.test('a busy agent queues a message, and loses nothing of its turn', async (t) => {
    const [{ id }, busy] = [await agent.untilState('idle'), hold()]
    await call('send_message', { agent: id, message: script('Work on', busy.wait) })
    await busy.reached
    await agent.untilState('working')
    const queued = await call('send_message', {
      agent: id,
      message: script('Later', 'Read later.'),
    })
    t.has(queued, { delivery: 'queued' })
    busy.release('Worked.')
    t.match(await wait(queued), { reason: 'finished', text: /Read later\./ })
    t.equal((await call('agent_transcript', { agent: id, query: 'Worked.' })).entries.length, 1)
  })

  await t.test('it is interrupted, if it can be', async (t) => {
    const [{ id, may }, stuck] = [await agent.untilState('idle'), hold()]
    await call('send_message', { agent: id, message: script('Take your time', stuck.wait) })
    await stuck.reached
    if (!may.includes('interrupt')) {
      t.match(await fail('interrupt_pane', { agent: id }), /^NO_AGENT.*takes no interrupt/)
      return stuck.release('Done.')
    }
    t.has(await call('interrupt_pane', { agent: id }), { interrupted: true, state: 'idle' })
    t.has(await call('interrupt_pane', { agent: id }), { interrupted: false, state: 'idle' })
    const next = await call('send_message', {
      agent: id,
      message: script('After that', 'Going on.'),
    })
    t.match(await wait(next), { text: /Going on\./ }, 'and takes the next message at once')
  })

  await t.test('a dialog outlasts the gateway, as the same need', async (t) => {
    const need = await ask('Survive', { run: longScript('survived') }, 'Survived.')
    await gateway.restart('SIGKILL')
    await gateway.untilOnline()
    await agent.shows(screen.dialog)
    await call('list_panes')
    t.match(await agent.needs(), [
      { id: need.id, questionId: need.questionId, request: need.request },
    ])
    await showsOnce(t)
    t.match(await wait(await answer(need, need.options[0].label)), { text: /Survived\./ })
    t.equal(readFileSync(file('survived'), 'utf8'), '2080')
  })

  await t.test('each dialog was one need, and it ends with its terminal', async (t) => {
    const { events } = await call('look', { after: start })
    const opened = events.filter(
      ({ type, need }) => type === 'need.opened' && need.folder === agent.folder,
    )
    const asked = opened.map(({ need }) => need.request?.text.slice(0, 12) ?? need.question)
    t.equal(opened.length, 9, asked.join(' | '))
    const { id } = await agent.untilState('idle')
    await showsOnce(t)
    await agent.close()
    const listed = async () => (await call('list_agents')).agents.find((each) => each.id === id)
    t.has(
      await until(async () => (await listed()).state === 'ended' && listed(), 'its end', 20_000),
      { may: [] },
    )
    t.match(await fail('send_message', { agent: id, message: 'Hello?' }), /^NO_AGENT.*has ended/)
  })
}

/** For an agent that is answered by its screen, in a pane of 80 by 24. */
export async function testRequestFromLog(t, { gateway, model, open, wait }, allow) {
  const agent = await open(t, 'tmux')
  const [command, notes] = [longScript('sum'), join(agent.folder, 'notes.txt')]
  const content = Array.from({ length: 50 }, (_, n) => `  line  ${n}\n`).join('')
  await agent.untilState('idle')
  await agent.enter(
    model.script('Add and write', { run: command }, { write: notes, content }, 'Done.'),
  )
  /** Gemini draws a tall dialog, measures it, and draws it again with other lines folded. */
  const allowOnceSteady = (kind, check) =>
    until(async () => {
      const need = await agent.need(({ request }) => request?.kind === kind)
      check(need)
      const choice = need.options.find(({ label }) => [allow, 'Yes'].includes(label)).label
      const reply = await gateway.raw('answer_pane', { questionId: need.questionId, choice })
      if (reply.isError && !/^QUESTION_CHANGED/.test(reply.content[0].text))
        throw new Error(reply.content[0].text)
      return reply.structuredContent
    }, 'the answer to be taken')

  await allowOnceSteady('command', (need) => {
    t.same(need.request, { kind: 'command', text: command, folder: agent.folder })
    t.notOk(need.unseen)
  })
  const answered = await allowOnceSteady('edit', ({ request }) =>
    t.ok(request.text.includes(content.replace(/^ /gm, '+ '))),
  )
  t.has(await wait(answered), { reason: 'finished' })
  t.same(
    [join(agent.folder, 'sum'), notes].map((each) => readFileSync(each, 'utf8')),
    ['2080', content],
  )
  t.equal((await agent.all()).length, 1, 'it shows once')
}

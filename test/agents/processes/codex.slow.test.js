import '#fixtures/only-loopback.js'
import t from 'tap'
import { watchRealAgent } from './real-suite.js'

const { folder, path, open, provesOne, command } = await watchRealAgent(t, 'codex')

t.test('Codex is one agent after /new and after /fork', async (t) => {
  const pane = await open({ command: [path('codex')], cwd: folder })
  await pane.untilState('idle')
  const ids = [await provesOne(t, pane.paneId, 'The first thread')]
  for (const text of ['/new', '/fork']) {
    await command(pane, text)
    await pane.untilState('idle')
    ids.push(await provesOne(t, pane.paneId, `The thread after ${text.slice(1)}`))
  }
  t.equal(new Set(ids).size, 3)
})

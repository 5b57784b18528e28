import t from 'tap'
import { Kinds } from '#agents/registry/kinds.js'

const ignore = () => undefined
const gangway = { addSecretPaths: ignore, addLogPaths: ignore, addCheck: ignore }
const newKinds = () => new Kinds(gangway, { of: () => [] })

t.test('a mistake in a kind is named, with what to write instead', async (t) => {
  const mistakes = [
    [{}, /needs a name of lower-case letters/],
    [{ name: 'My Agent' }, /"My Agent" needs a name/],
    [{ name: 'pane' }, /already a kind of agent named "pane"/],
    [{ name: 'mine', screens: {} }, /unknown key "screens". Did you mean "screen"/],
    [{ name: 'mine', secrets: { login: ['key'] } }, /"secrets.login". Did you mean "logins"/],
    [{ name: 'mine', process: { openFiles: '' } }, /"process.openFiles". Did you mean "openFile"/],
    [{ name: 'mine', screen: { busy: [] } }, /"screen.busy". Choose from: blocked, working/],
    [{ name: 'mine', logs: { files: '*.jsonl' } }, /such as sessionLogs/],
    [{ name: 'mine', program: 'codex', screen: {} }, /"codex" belongs to the kind "codex"/],
  ]
  for (const [kind, expected] of mistakes) t.throws(() => newKinds().add(kind), expected)
})

t.test('the owner’s rules change a kind a key at a time, or make a new one', async (t) => {
  const kinds = newKinds()
  kinds.add({ name: 'mine', screen: { prompt: '>', multiline: true } })
  kinds.configure('mine', { screen: { prompt: '$' } })
  kinds.configure('other', { screen: { prompt: '#' } })
  const screenOf = (name) =>
    kinds.all.filter((kind) => kind.name === name).map(({ screen }) => screen)
  t.same(screenOf('mine'), [{ prompt: '$', multiline: true }])
  t.same(screenOf('other'), [{ prompt: '#' }])
})

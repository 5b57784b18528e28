import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { openSession } from '#fixtures/board.js'
import { startGateway } from '#fixtures/gateway.js'

const gateway = await startGateway(t, { plugins: { 'tools-shell': null, board: null } })
const session = await openSession(gateway)
const RAN = join(gateway.home, 'ran')
const SPY = join(gateway.home, 'spy')
fs.writeFileSync(SPY, `#!/bin/sh\necho "$0 $*" >>${RAN}\nexit 1\n`, { mode: 0o755 })
fs.writeFileSync(
  join(gateway.home, '.gitconfig'),
  '[user]\nname = A\nemail = a@example.com\n[protocol "file"]\nallow = always\n',
)

/** Runs a script in a new repository, and gives its changes by path. */
async function changesAfter(t, script) {
  const folder = fs.mkdtempSync(join(gateway.home, 'repo-'))
  const start = `set -e; cd ${folder}; git init -q; save() { git add -A; git commit -qm Save; }`
  const { status, stderr } = await gateway.onComputer(`${start}\n${script}`)
  t.equal(status, 0, stderr)
  fs.rmSync(RAN, { force: true })
  const { result, error } = await session.call('read_changes', { folder })
  t.equal(error, undefined)
  t.notOk(fs.existsSync(RAN) && fs.readFileSync(RAN, 'utf8'), 'nothing ran')
  t.notMatch(JSON.stringify(result), 'hunter2')
  return Object.fromEntries(result.files.map(({ path, ...file }) => [path, file]))
}

const SUBMODULE = `git init -q sub; (cd sub; echo one >a; save); git submodule -q add ./sub sub; save`
const ANOTHER = { note: 'It is another git repository.', diff: undefined }

t.test('a submodule is only named, whatever diff.submodule says', async (t) => {
  for (const change of ['echo hunter2 >.env; save', 'echo hunter2 >.env; git add .', 'echo 2 >a']) {
    const script = `${SUBMODULE}; git config diff.submodule diff; cd sub; ${change}`
    t.match(await changesAfter(t, script), { sub: { change: 'changed', ...ANOTHER } })
  }
  t.same(await changesAfter(t, SUBMODULE), {})
})

t.test('a file that became a folder, or the reverse, shows no secret in it', async (t) => {
  const folder = 'mkdir cfg; echo hunter2 >cfg/.env; echo plain >cfg/notes'
  t.match(await changesAfter(t, `echo one >cfg; save; rm cfg; ${folder}; git add -A`), {
    cfg: { change: 'deleted', diff: /^@@.*\n-one$/ },
    'cfg/.env': { note: /secrets/ },
    'cfg/notes': { diff: /\+plain/ },
  })
  t.match(await changesAfter(t, `${folder}; save; rm -r cfg; echo one >cfg; git add -A`), {
    cfg: { change: 'added', diff: /^@@.*\n\+one$/ },
    'cfg/.env': { note: /secrets/ },
    'cfg/notes': { diff: /-plain/ },
  })
  const stagedThenReplaced = `echo a >a; save; echo one >cfg; git add cfg; rm cfg; ${folder}`
  t.match(await changesAfter(t, stagedThenReplaced), { 'cfg/.env': { note: /secrets/ } })
})

t.test('a private key that was deleted or emptied is not shown', async (t) => {
  const key = `-----BEGIN PRIVATE KEY-----\n${'hunter2'.repeat(9)}\n-----END PRIVATE KEY-----`
  const script = `echo '${key}' | tee one two >/dev/null; save; rm one; echo gone >two`
  t.match(await changesAfter(t, script), { one: { note: /secrets/ }, two: { note: /secrets/ } })
})

const EDITED = 'echo one >a; echo same >b; save; echo two >a; touch -d 2020-01-01 b; echo new >c'

t.test('looking runs no filter, whatever its name and wherever it is set', async (t) => {
  for (const [name, key] of [
    ['x', 'clean'],
    ['x', 'process'],
    ['A.b=c', 'clean'],
    ['', 'clean'],
  ]) {
    const files = await changesAfter(
      t,
      `${EDITED}; echo '* filter=${name}' >.git/info/attributes; git config include.path more
       git config -f .git/more 'filter.${name}.${key}' ${SPY}
       git config 'filter.${name}.required' true`,
    )
    t.same(Object.keys(files), ['a', 'c'])
    t.match(files, { a: { diff: /-one\n\+two/, note: /filter was not run/ }, c: { diff: /\+new/ } })
  }
})

t.test('looking runs no diff program, monitor or hook', async (t) => {
  const keys = 'diff.x.textconv diff.x.command diff.external core.fsmonitor core.pager'
  const script = `${EDITED}; echo '* diff=x' >.git/info/attributes
    mkdir -p .git/hooks; cp ${SPY} .git/hooks/post-index-change
    for key in ${keys}; do git config $key ${SPY}; done`
  t.match(await changesAfter(t, script), { a: { diff: /\+two/, note: undefined } })
})

t.test('looking runs nothing of a submodule’s', async (t) => {
  const script = `${SUBMODULE}; git config submodule.sub.ignore none; cd sub; echo two >a
    echo '* filter=inner' >.git/info/attributes
    git config filter.inner.clean ${SPY}; git config core.fsmonitor ${SPY}`
  t.match(await changesAfter(t, script), { sub: ANOTHER })
})

t.test('looking fetches nothing that a partial clone lacks', async (t) => {
  const script = `${EDITED}; rm -f .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')
    git config remote.origin.url ssh://127.0.0.1/none; git config remote.origin.promisor true
    git config core.sshCommand ${SPY}; git config protocol.ssh.allow always`
  t.match(await changesAfter(t, script), { a: { note: /could not/ }, c: { diff: /\+new/ } })
})

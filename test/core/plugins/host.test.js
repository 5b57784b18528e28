import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { GangwayError, LinkError, parseTime } from 'gangway-mcp/plugin'
import { Store } from '#core/store/store.js'
import { startGateway, TestGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'

/** Writes a plugin whose function has this body, and returns its path. */
function writePlugin(t, name, body, { shared = true } = {}) {
  const path = join(scratchFolder(t), `${name}.mjs`)
  const source = `
    import fp from '${import.meta.resolve('fastify-plugin')}'
    const tool = (name, run = () => ({})) =>
      ({ name, description: name, effect: 'read', input: { type: 'object', properties: {} }, run })
    const plugin = async (app) => { ${body} }
    export default ${shared ? 'fp(plugin)' : 'plugin'}`
  writeFileSync(path, source)
  return path
}

t.test('whatever a plugin adds, at any time, is its own', async (t) => {
  const first = writePlugin(
    t,
    'first',
    `app.decorate('config', 'a name that core uses too')
     app.addHook('onReady', async () => app.gangway.addTools([tool('in_ready')]))
     app.addHook('onReady', async function () { this.gangway.addTools([tool('through_this')]) })
     app.register(async (inner) => inner.addHook('onReady', async () => inner.gangway.addTools([tool('nested')])))
     app.gangway.addTools([tool('add_later', (_, { log }) => {
       log.info('from a handler')
       app.gangway.addTools([tool('later')])
       return { seesCore: app.hasDecorator('grants'), neighbour: app.greeting }
     })])`,
  )
  const scoped = writePlugin(t, 'scoped', `app.gangway.addTools([tool('scoped')])`, {
    shared: false,
  })
  const last = writePlugin(t, 'last', `app.decorate('greeting', 'hello')`)
  const plugins = { [first]: null, [scoped]: null, [last]: null }
  const gateway = await startGateway(t, { plugins })
  t.has(await gateway.call('add_later'), { seesCore: false, neighbour: 'hello' })

  const toolsOf = async (plugin) => {
    const { tools } = await gateway.connect(gateway.mint({ plugins: [plugin] }))
    return tools.map(({ name }) => name).sort()
  }
  t.same(await toolsOf(first), ['add_later', 'in_ready', 'later', 'nested', 'through_this'])
  t.same(await toolsOf(scoped), ['scoped'])
  t.same(await toolsOf(last), [])
  await until(() => gateway.log.includes('from a handler'), 'the line in the log')
  t.match(gateway.log, `"plugin":"${first}","msg":"from a handler"`)
})

t.test('migrate with no name says what it takes', async (t) => {
  const plugin = writePlugin(t, 'forgetful', `app.gangway.migrate(['SELECT 1'])`)
  const gateway = new TestGateway(t, { plugins: { [plugin]: null } })
  await gateway.configure()
  t.match(await gateway.cli('serve'), { status: 2, stderr: /migrate takes a name and a list/ })
})

t.test('migrations wait for the data folder’s lock', async (t) => {
  const dataDir = scratchFolder(t)
  const steps = ['CREATE TABLE notes (text TEXT)']
  const running = new Store(dataDir, { lock: true })
  const command = new Store(dataDir)
  t.teardown(() => command.close())
  t.throws(() => command.migrate('notes', steps), /already running.*restart it first/)
  t.throws(() => running.db.exec('SELECT * FROM notes'), /no such table/)
  running.close()
  t.same(command.migrate('notes', steps).prepare('SELECT * FROM notes').all(), [])
})

t.test('a subclass of GangwayError matches only itself', async (t) => {
  const [plain, link] = [new GangwayError('FAILED', '', ''), new LinkError('link', '', '')]
  t.same([plain instanceof LinkError, link instanceof LinkError], [false, true])
  t.ok(link instanceof GangwayError)
})

t.test('one parser reads ages and times', async (t) => {
  const hoursAgo = (text) => Math.round((Date.now() - Date.parse(parseTime(text))) / 3_600_000)
  t.same(['3600s', '120m', '12h', ' 2 d ', '1w'].map(hoursAgo), [1, 2, 12, 48, 168])
  for (const text of ['2026-12-01T09:00', '2026-12-01 09:00:00z', '2026-12-01T10:00+0100'])
    t.equal(parseTime(text), '2026-12-01T09:00:00.000Z', text)
  for (const text of ['', 'yesterday', '12', '2026-13-01', '999999w'])
    t.equal(parseTime(text), undefined, text)
})

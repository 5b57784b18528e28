// A stranger's program: bundled by the guide's own command, outside the checkout, and run by a real gateway.
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { run, scratchFolder } from '#fixtures/processes.js'

const ROOT = join(import.meta.dirname, '../..')
const guide = readFileSync(join(ROOT, 'docs/guides/programs.md'), 'utf8')

function put(folder, files) {
  mkdirSync(folder, { recursive: true })
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
}

function strangersProject(t) {
  const project = scratchFolder(t)
  cpSync(join(ROOT, 'examples'), project, { recursive: true })
  put(project, { 'package.json': '{ "type": "module" }' })
  mkdirSync(join(project, 'node_modules'))
  symlinkSync(ROOT, join(project, 'node_modules/gangway-mcp'))
  for (const name of ['fastify-plugin', '@types'])
    symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name))
  return project
}

async function bundle(project) {
  const words = /^npx esbuild (.+)$/m.exec(guide)[1].split(' ')
  const esbuild = join(ROOT, 'node_modules/.bin/esbuild')
  const { status, stderr } = await run([esbuild, ...words], { cwd: project })
  if (status !== 0) throw new Error(stderr)
}

const gatewayFor = (t, project, via) =>
  startGateway(t, { via, plugins: { [join(project, 'program-plugin.js')]: null } })

t.test('the example runs on a computer that dials in', async (t) => {
  const project = strangersProject(t)
  await bundle(project)
  const gateway = await gatewayFor(t, project, 'relay')
  put(join(gateway.home, 'notes'), { a: 'one', b: 'two', c: 'one', '.env': 'one' })

  const heard = []
  const onprogress = ({ message }) => heard.push(message)
  const found = await gateway.call('find_duplicates', { folder: '~/notes' }, { onprogress })
  t.same(found, { groups: [['a', 'c']] }, 'the secret file is left out')
  t.match(heard[0], '0 of 4 files')

  const many = Array.from({ length: 1001 }, (_, name) => [name, ''])
  put(join(gateway.home, 'many'), Object.fromEntries(many))
  const refusal = (folder) => gateway.fail('find_duplicates', { folder })
  t.match(await refusal('many'), 'TOO_LARGE: many has over 1000 files. Name another.')
  t.match(await refusal('nothing'), /^NOT_FOUND: .*nothing/)
  t.match(await refusal('notes/.env'), /^FORBIDDEN/)
})

t.test('a bundle that is missing or outdated says to bundle it', async (t) => {
  const project = strangersProject(t)
  const gateway = await gatewayFor(t, project)
  const refusal = () => gateway.fail('find_duplicates', { folder: '~' })
  t.match(await refusal(), /^FAILED: .*duplicates\.program\.cjs.*Bundle it/)

  const outdated = `import { defineProgram } from 'gangway-mcp/program'
    export const run = defineProgram({ older() {} })`
  put(project, { 'duplicates.program.js': outdated })
  await bundle(project)
  t.match(await refusal(), /^FAILED: .*findDuplicates.*older.*bundle/)
})

t.test('the compiler holds a call to what the program declares', async (t) => {
  const project = strangersProject(t)
  const [program, client] = [...guide.matchAll(/```ts\n([^]*?)```/g)].map(([, text]) => text)
  const slips = `
    declare const computer: Parameters<typeof notes.call>[0]
    lines satisfies number
    // @ts-expect-error: the result
    lines satisfies string
    // @ts-expect-error: the name
    notes.call(computer, 'total', { path: '' })
    // @ts-expect-error: the input
    notes.call(computer, 'count', { path: 1 })

    declare const example: ProgramClient<typeof import('./duplicates.program.js').run>
    const input = { folder: '', maxFiles: 1 }
    example.call(computer, 'findDuplicates', input, { onEvent: ({ done }) => done.toFixed() })
    // @ts-expect-error: the event
    example.call(computer, 'findDuplicates', input, { onEvent: ({ left }) => left })`
  const compilerOptions = {
    strict: true,
    checkJs: true,
    noEmit: true,
    skipLibCheck: true,
    module: 'nodenext',
    types: ['node'],
    // Only a packed build has declarations.
    paths: { 'gangway-mcp/program': [join(ROOT, 'protocol/program.ts')] },
  }
  put(project, {
    'notes.program.ts': program,
    'client.ts': client + slips,
    'tsconfig.json': JSON.stringify({ compilerOptions, files: ['client.ts'] }),
  })
  const tsc = join(ROOT, 'node_modules/typescript/lib/tsc.js')
  t.has(await run([process.execPath, tsc], { cwd: project }), { status: 0, stdout: '' })
})

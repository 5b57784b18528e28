import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import Value from 'typebox/value'
import { parse } from 'yaml'
import { builtInPlugins } from '#core/plugins/modules.js'
import { startGateway } from '#fixtures/gateway.js'
import { generateReference } from '../scripts/reference.js'

const read = (path) => readFileSync(path, 'utf8')
const filesIn = (root, ending) =>
  readdirSync(root, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(root, name))
const pages = ['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')]

t.test('the generated reference is up to date (npm run docs)', async (t) => {
  for (const [path, text] of Object.entries(await generateReference()))
    t.equal(read(path), text, path)
})

t.test('the errors page lists exactly the codes in the source', async (t) => {
  const roots = ['agents', 'core', 'helper', 'plugins', 'protocol']
  const source = roots
    .flatMap((root) => filesIn(root, '.ts'))
    .map(read)
    .join('\n')
  const documented = [...read('docs/reference/errors.md').matchAll(/^\| `([A-Z_]+)`/gm)].map(
    ([, code]) => code,
  )
  const thrown = [
    ...source.matchAll(/(?:GangwayError\(\s*|\bcode: |\bE[A-Z]+: \[)'([A-Z][A-Z_]+)'/g),
  ].map(([, code]) => code)
  t.same(
    [...new Set(thrown)].filter((code) => !documented.includes(code)),
    [],
    'none is undocumented',
  )
  t.same(
    documented.filter((code) => !source.includes(`'${code}'`)),
    [],
    'none is stale',
  )
})

t.test('every link between pages leads somewhere', async (t) => {
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) =>
      join(dirname(page), target),
    ),
  )
  t.same(
    links.filter((path) => !existsSync(path)),
    [],
  )
  t.same(
    pages.slice(1).filter((page) => !read('README.md').includes(page)),
    [],
    'the README lists every page',
  )
})

t.test('every link to a heading finds it', async (t) => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#([^)]*)/g)]
      .filter(
        ([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor),
      )
      .map(([link]) => `${page}: ${link}`),
  )
  t.same(broken, [])
})

t.test(
  'the JSON Schema takes the template and every config in the docs, and refuses a slip',
  async (t) => {
    const schema = JSON.parse(read('config.schema.json'))
    const samples = pages.flatMap((page) =>
      [...read(page).matchAll(/```yaml\n([^]*?)```/g)].map(([, text]) => text),
    )
    for (const text of [read('core/config/template.yaml'), ...samples])
      t.ok(Value.Check(schema, parse(text)), text.split('\n', 3).join(' '))
    t.notOk(Value.Check(schema, { plugins: { 'transport-ssh': { tunel: 'x' } } }))
  },
)

t.test('with every plugin, the tools take under 34 kB', async (t) => {
  const plugins = Object.fromEntries(builtInPlugins().map((name) => [name, null]))
  const { tools } = await (await startGateway(t, { plugins })).connect()
  const shown = tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    inputSchema,
  }))
  const bytes = Buffer.byteLength(JSON.stringify(shown))
  t.ok(bytes < 34_000, `${tools.length} tools, ${bytes} bytes`)
})

import { createHash } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { GANGWAY, startGateway } from '#fixtures/gateway.js'

const gateway = await startGateway(t)
const { call, fail } = gateway
const at = (...names) => join(gateway.home, ...names)
const sha256 = (data) => createHash('sha256').update(data).digest('hex')
const latin1 = (text) => Buffer.from(text, 'latin1')

let files = 0
function fileWith(content) {
  const path = at(`file-${++files}`)
  fs.writeFileSync(path, content)
  return path
}

async function edited(content, oldText, newText, replaceAll) {
  const path = fileWith(content)
  await call('edit_file', { path, edits: [{ oldText, newText, replaceAll }] })
  return fs.readFileSync(path, Buffer.isBuffer(content) ? null : 'utf8')
}

async function refused(content, ...edits) {
  const path = fileWith(content)
  const text = await fail('edit_file', { path, edits })
  if (!fs.readFileSync(path).equals(Buffer.from(content))) throw new Error('The file changed')
  return text
}

t.test('an edit gives a diff, and the hash for the next', async (t) => {
  const lines = Array.from({ length: 30 }, (_, index) => `line ${index + 1}\n`).join('')
  const path = fileWith(lines)
  const edits = [
    { oldText: 'line 25\n', newText: '' },
    { oldText: 'line 2\n', newText: 'two\nand a half\n' },
  ]
  t.same(await call('edit_file', { path, edits, ifSha256: sha256(lines) }), {
    path,
    computer: 'bots',
    replacements: 2,
    sha256: sha256(fs.readFileSync(path)),
    diff:
      '@@ -1,5 +1,6 @@\n line 1\n-line 2\n+two\n+and a half\n line 3\n line 4\n line 5\n' +
      '@@ -22,7 +23,6 @@\n line 22\n line 23\n line 24\n-line 25\n line 26\n line 27\n line 28\n',
  })
})

t.test('bytes that are not UTF-8 stay as they are, and UTF-16 is refused', async (t) => {
  t.same(await edited(latin1('caf\xe9 a \xff'), ' a ', ' b '), latin1('caf\xe9 b \xff'))
  const edit = { oldText: 'a', newText: 'bc' }
  t.match(await refused(Buffer.from('a binary\0file'), edit), /binary/)
  // One byte of 慢 is that of "a".
  for (const text of ['\uFEFFa', 'a text with no mark', '\uFEFF慢', '慢 with no mark']) {
    t.match(await refused(Buffer.from(text, 'utf16le'), edit), /UTF-16.*iconv/)
    t.match(await refused(Buffer.from(text, 'utf16le').swap16(), edit), /UTF-16/)
  }
})

t.test('text in another encoding is not misread or mixed without a word', async (t) => {
  const path = fileWith(latin1('caf\xe9 noir\n'))
  const edit = (oldText, newText) => ({ path, edits: [{ oldText, newText }] })
  const { content } = await call('read_file', { path, startLine: 1 })
  t.match(await fail('edit_file', edit(content, '')), /^NO_MATCH[^]*on either side of it/)
  t.notOk((await call('edit_file', edit('noir', 'au lait'))).note)
  t.match(await call('edit_file', edit('au lait', 'crème')), { note: /written as UTF-8/ })

  const wide = fileWith(Buffer.from('\uFEFFone\r\n2\r\nthree\r\n', 'utf16le'))
  for (const part of [{ startLine: 1 }, { startLine: 2, lineCount: 1 }, { tailLines: 2 }])
    t.match(await call('read_file', { path: wide, ...part }), { note: /UTF-16.*iconv/ })
})

t.test('a byte order mark is kept', async (t) => {
  t.equal(await edited('\uFEFFfirst\n', 'first', 'second'), '\uFEFFsecond\n')
})

t.test('CRLF is neither doubled nor converted', async (t) => {
  const file = 'a\r\nb\r\nc'
  t.equal(await edited(file, 'a\nb', 'x\ny\nz'), 'x\r\ny\r\nz\r\nc')
  t.equal(await edited(file, 'a\r\nb', 'x\r\ny'), 'x\r\ny\r\nc')
  t.equal(await edited(file, 'a\nb', 'x\r\ny'), 'x\r\ny\r\nc')
  t.equal(await edited(file, 'c', 'c\nd'), 'a\r\nb\r\nc\r\nd')
  t.equal(await edited(file, '\nb', '\nx'), 'a\r\nx\r\nc')
  t.equal(await edited(file, '\r\n', '\n', true), 'a\nb\nc', 'unless that is the edit')
  t.equal(
    await edited('a\r\na\n', 'a', 'b\nc', true),
    'b\r\nc\r\nb\nc\n',
    'each line keeps its own',
  )
  t.equal(await edited('a\r\nb a\nb', 'a\nb', 'c\nd', true), 'c\r\nd c\nd')
})

t.test('spaces sent for tabs get the nearest lines, with the tabs visible', async (t) => {
  const file = `${'filler\n'.repeat(40)}def total():\n\treturn price * count  \r\nend\n`
  const text = await refused(file, {
    oldText: 'def total():\n    return price * count',
    newText: '',
  })
  t.match(text, /^NO_MATCH: Nothing was changed: edits\.0\.oldText is not in the file/)
  t.match(text, '41: def total():\n42: →return price * count··␍\n')
  t.match(await refused('a\u00A0b', { oldText: 'a b', newText: '' }), '1: a<U+00A0>b')
  t.notMatch(await refused(file, { oldText: 'zebra', newText: '' }), 'nearest')
})

t.test('nothing is normalised, and no pattern is expanded', async (t) => {
  t.equal(await edited('“a”  \nb', 'b', '‘b’  '), '“a”  \n‘b’  ')
  t.match(await refused('say “hello”', { oldText: 'say "hello"', newText: '' }), '1: say “hello”')
  t.equal(await edited('a.c abc', 'a.c', "$& $1 $' $$"), "$& $1 $' $$ abc")
})

t.test('the search for the nearest lines is bounded, and so is the answer', async (t) => {
  const line = 'const value = compute(value, other) + 1;\n'
  const oldText = `${line.repeat(2000)}missing`
  for (const file of [line.repeat(250_000), line.trim().repeat(250_000)]) {
    const text = await refused(file, { oldText, newText: '' })
    t.match(text, /^NO_MATCH.*\n1: const value[^]*Copy the text/)
  }
})

t.test('a large file keeps its tail, and a huge diff is cut', async (t) => {
  const body = 'some ordinary text\n'.repeat(50_000)
  const path = fileWith(`head\n${body}tail`)
  const edits = [{ oldText: 'ordinary', newText: 'plain', replaceAll: true }]
  const result = await call('edit_file', { path, edits })
  t.equal(
    sha256(fs.readFileSync(path)),
    sha256(`head\n${body.replaceAll('ordinary', 'plain')}tail`),
  )
  t.match(result, { replacements: 50_000, diff: /is cut/, sha256: sha256(fs.readFileSync(path)) })
  fs.truncateSync(path, 40_000_000)
  t.match(await fail('edit_file', { path, edits }), /^TOO_LARGE/)
})

t.test('a write that fails part way is reported, and loses nothing', async (t) => {
  const limited = await startGateway(t, {
    command: ['sh', '-c', 'trap "" XFSZ; ulimit -f 8000; exec "$@"', 'sh', ...GANGWAY],
  })
  const path = join(limited.home, 'big')
  const content = `head${'.'.repeat(9_000_000)}tail`
  fs.writeFileSync(path, content)
  await limited.fail('edit_file', { path, edits: [{ oldText: 'head', newText: 'top' }] })
  t.equal(sha256(fs.readFileSync(path)), sha256(content))
  t.same(
    fs.readdirSync(limited.home).filter((name) => name.endsWith('.tmp')),
    [],
  )
})

t.test('several matches are listed by line, and a batch applies whole or not at all', async (t) => {
  t.match(
    await refused('x\ny\nx\nx', { oldText: 'x', newText: 'z' }),
    /^MATCH_AMBIGUOUS.* 1, 3, 4\./,
  )
  t.match(await refused('aaa', { oldText: 'aa', newText: 'b' }), /^MATCH_AMBIGUOUS/)
  const good = { oldText: 'one', newText: 'two' }
  t.match(await refused('one', good, good), /edits\.1\.oldText, after the edits before it,/)
  t.match(await refused('one', { oldText: '', newText: 'x' }), /^INVALID_ARGUMENTS.*oldText/)
  t.match(await refused('one', { oldText: 'one', newText: 'one' }), /^INVALID_ARGUMENTS.*same/)
})

t.test('the mode and a link are kept, and edits at once lose nothing', async (t) => {
  const numbers = Array.from({ length: 40 }, (_, index) => index)
  const path = fileWith(numbers.map((each) => `<${each}>\n`).join(''))
  fs.chmodSync(path, 0o751)
  fs.symlinkSync(path, at('link'))
  await Promise.all(
    numbers.map((each) =>
      call('edit_file', {
        path: each % 2 ? path : 'link',
        edits: [{ oldText: `<${each}>`, newText: `[${each}]` }],
      }),
    ),
  )
  t.equal(fs.readFileSync(path, 'utf8'), numbers.map((each) => `[${each}]\n`).join(''))
  t.equal(fs.statSync(path).mode & 0o777, 0o751)
  t.equal(fs.readlinkSync(at('link')), path)
})

t.test('a secret, a folder and a missing file are refused', async (t) => {
  fs.writeFileSync(at('.env'), 'TOKEN=hunter2')
  const edits = [{ oldText: 'TOKEN =', newText: '' }]
  t.match(await fail('edit_file', { path: '.env', edits }), /^FORBIDDEN(?![^]*hunter2)/)
  t.match(await fail('edit_file', { path: '~', edits }), /^INVALID_ARGUMENTS.*folder/)
  t.match(await fail('edit_file', { path: 'absent', edits }), /^NOT_FOUND/)
})

t.test('ifSha256 keeps a write or an edit from undoing another’s change', async (t) => {
  const path = fileWith('mine\n')
  const { sha256: ifSha256 } = await call('read_file', { path })
  t.equal(ifSha256, sha256('mine\n'))
  t.notOk((await call('read_file', { path, maxBytes: 2 })).sha256, 'a part has no hash')
  fs.appendFileSync(path, 'theirs\n')
  const edits = [{ oldText: 'mine', newText: 'ours' }]
  t.match(await fail('edit_file', { path, edits, ifSha256 }), /^FILE_CHANGED/)
  for (const ifExists of [undefined, 'overwrite', 'append'])
    t.match(await fail('write_file', { path, content: 'x', ifExists, ifSha256 }), /^FILE_CHANGED/)
  t.match(await fail('write_file', { path: 'gone', content: 'x', ifSha256 }), /^FILE_CHANGED/)
  await call('write_file', { path, content: 'new', ifSha256: sha256('mine\ntheirs\n') })
  t.equal(fs.readFileSync(path, 'utf8'), 'new')
})

t.test('a file is read by lines', async (t) => {
  const lines = Array.from({ length: 30_000 }, (_, index) => `línea ${index + 1}\r\n`)
  const path = fileWith(lines.join(''))
  const read = (more) => call('read_file', { path, ...more })
  t.has(await read({ startLine: 29_000, lineCount: 2 }), {
    content: 'línea 29000\r\nlínea 29001\r\n',
    nextLine: 29_002,
  })
  t.has(await read({ lineCount: 1 }), { content: lines[0], nextLine: 2 })
  t.has(await read({ startLine: 30_001 }), { content: '', note: 'The file ends at line 30000.' })
  let all = ''
  for (let startLine = 1; startLine;) {
    const page = await read({ startLine })
    all += page.content
    startLine = page.nextLine
  }
  t.ok(all === lines.join(''), 'the pages add up to the file')
  t.match(await fail('read_file', { path, startLine: 1, offset: 0 }), /exclude each other/)
  t.match(await fail('read_file', { path: '.env', startLine: 2 }), /^FORBIDDEN/)

  const long = fileWith(`${'x'.repeat(100_000)}\nlast`)
  const cut = await call('read_file', { path: long, startLine: 1 })
  t.match(cut, { note: /does not fit/, nextOffset: cut.content.length, nextLine: 2 })
  t.has(await call('read_file', { path: long, startLine: 2 }), {
    content: 'last',
    nextLine: undefined,
  })
})

t.test('a bug in a git repository is fixed with search, read, edit and a test job', async (t) => {
  const cwd = at('shop')
  fs.mkdirSync(join(cwd, 'build'), { recursive: true })
  const source = 'exports.total = (items) =>\n  items.reduce((sum, item) => sum + item.price, 0)\n'
  const check = "require('assert').equal(require('./cart').total([{ price: 3, count: 2 }]), 6)\n"
  const tree = {
    'cart.js': source,
    'build/cart.js': source,
    'test.js': check,
    '.gitignore': 'build',
  }
  for (const [name, text] of Object.entries(tree)) fs.writeFileSync(join(cwd, name), text)
  const git = 'git -c user.name=Test -c user.email=test@example.com'
  await gateway.onComputer(`cd shop && git init -q && git add . && ${git} commit -qm start`)
  const runTests = async () => {
    const { job } = await call('run_command', { command: 'node test.js', cwd, background: true })
    return (await call('get_job', { job, waitMs: 50_000 })).result
  }

  t.match(await runTests(), { exitCode: 1, stderr: /3 == 6/ })
  const { matches } = await call('search_files', { path: cwd, pattern: 'total =', glob: '*.js' })
  t.equal(matches.length, 1)
  const [{ path, line }] = matches
  const { content, sha256: ifSha256 } = await call('read_file', { path, startLine: line })
  const oldText = /sum \+ [\w.]+/.exec(content)[0]
  await call('edit_file', {
    path,
    ifSha256,
    edits: [{ oldText, newText: `${oldText} * item.count` }],
  })
  t.has(await runTests(), { exitCode: 0 })
  const { stdout } = await gateway.onComputer('cd shop && git status -s && git diff --numstat')
  t.equal(stdout, ' M cart.js\n1\t1\tcart.js\n')

  const { entries } = await call('list_dir', { path: cwd, depth: 3, skip: ['.git', 'build'] })
  t.same(entries.map(({ name }) => name).sort(), [
    '.git',
    '.gitignore',
    'build',
    'cart.js',
    'test.js',
  ])
})

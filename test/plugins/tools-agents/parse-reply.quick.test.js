import fc from 'fast-check'
import t from 'tap'
import { parseReply } from '#plugins/tools-agents/mail/parse-reply.js'

const SETTINGS = { seed: 4, numRuns: 1000 }
const anyCase = (word) => fc.mixedCase(fc.constant(word))

const STYLES = [
  (key, value) => `${key}: ${value}`,
  (key, value) => `\n  ${key} :${value}  `,
  (key, value) => `**${key}:** ${value}`,
  (key, value) => `**${key}**: **${value}**`,
  (key, value) => `\`${key}: ${value}\``,
  (key, value) => `# ${key}: ${value}.`,
  (key, value) => `- ${key} — ${value}`,
  (key, value) => `> ✅ ${key}: _${value}_ ✅`,
  (key, value) => `## ${key}\n\n${value}`,
  (key, value) => `---\n${key}: "${value}"\n---`,
  (key, value) => `\`\`\`yaml\n${key}: ${value}\n\`\`\``,
]

t.test(
  'a status is read in any case, style and line ending, and the message is kept',
  async (t) => {
    const status = fc.constantFrom('done', 'question', 'failed')
    const replies = fc.record({
      written: status.chain(anyCase),
      key: anyCase('status'),
      style: fc.constantFrom(...STYLES),
      lines: fc.array(fc.oneof(fc.string({ unit: 'grapheme' }), fc.constant('status: failed'))),
      newline: fc.constantFrom('\n', '\r\n'),
      start: fc.constantFrom('', '\uFEFF'),
    })
    const holds = ({ written, key, style, lines, newline, start }) => {
      const text = lines.join('\n')
      const read = parseReply(start + `${style(key, written)}\n${text}`.replaceAll('\n', newline))
      return read.status === written.toLowerCase() && read.text === text.trim()
    }
    t.doesNotThrow(() => fc.assert(fc.property(replies, holds), SETTINGS))
  },
)

t.test('text with no status is never done, and comes back whole', async (t) => {
  const texts = fc.array(fc.string({ unit: 'grapheme' })).map((lines) => lines.join('\n'))
  const holds = (text, end) => {
    const read = parseReply(text + end)
    return (
      read.status === (end === '?' ? 'question' : 'unclear') && read.text === (text + end).trim()
    )
  }
  t.doesNotThrow(() => fc.assert(fc.property(texts, fc.constantFrom('.', '?'), holds), SETTINGS))
})

t.test('a reply with no status that ends by asking is a guessed question', async (t) => {
  const asking = [
    'Which folder do you mean?',
    'I see two.\n\n**Which one?** 🙂',
    'どのフォルダ？',
    'Done?',
  ]
  for (const text of asking)
    t.match(parseReply(text), { status: 'question', text, guessed: true, note: /no status/ }, text)
  t.notOk(parseReply('status: question\nWhich?').guessed)
  t.has(parseReply('status: done\nAnything else?'), { status: 'done' })
  t.has(parseReply('Is this the start of a long reply?', 1e6, true), { status: 'unclear' })
})

t.test('replies as models write them', async (t) => {
  const replies = [
    ['status: done — all 12 pass', 'done', 'all 12 pass'],
    ['status: done - -5 °C', 'done', '-5 °C'],
    ['Status: Completed\nAll pass.', 'done', 'All pass.'],
    ['status: failed to connect', 'failed', 'failed to connect'],
    ['status: not done\nNo access.', 'failed', 'No access.'],
    ['status: not completed', 'failed', ''],
    ['status: could not log in', 'failed', 'could not log in'],
    ['Status: Rejected', 'failed', ''],
    ['Task status: failed\nNo.', 'failed', 'No.'],
    ['**Disk report**\n\nstatus: failed', 'failed', '**Disk report**'],
    ['STATUS: needs_input\nWhich?', 'question', 'Which?'],
    ['status: needs information\nWhich?', 'question', 'Which?'],
    ['status: waiting for your approval', 'question', 'waiting for your approval'],
    ['status: awaiting a key', 'question', 'awaiting a key'],
    ['status: needs approval', 'question', ''],
    ['status: need help', 'question', ''],
    ['status: stuck\nA captcha.', 'question', 'A captcha.'],
    ['status: skipped', 'failed', ''],
    ['status: partial\nThree of five.', 'failed', 'Three of five.'],
    ['status: partially done', 'failed', 'partially done'],
    ['status: in progress', 'pending', ''],
    ['# Reply\n\nstatus: failed\nNo.', 'failed', '# Reply\n\nNo.'],
    ['---\ntags:\n  - a\nstatus: question\n---\nWhy?', 'question', '---\ntags:\n  - a\n---\nWhy?'],
    ['Status: ❌\nNo disk.', 'failed', 'No disk.'],
    ['Status: ✅', 'done', ''],
    ['status: errored', 'failed', ''],
    ['status: did not complete', 'failed', 'did not complete'],
    ['status: needs your input\nWhich?', 'question', 'Which?'],
    ['status: still working', 'pending', ''],
  ]
  for (const [content, status, text] of replies)
    t.same(parseReply(content), { status, text }, content)
})

t.test('a status elsewhere than in the header counts, and the text stays whole', async (t) => {
  const replies = [
    ['Hi Ann,\n\nstatus: failed\nNo disk.', 'failed'],
    ['Hello! Status: failed', 'failed'],
    ['I ran the build.\nIt broke.\n\n**Status:** failed', 'failed'],
    [JSON.stringify({ task: 1, status: 'failed', why: 'No disk.' }, null, 2), 'failed'],
    ['```json\n{"result": {"status": "ok"}, "status": "error"}\n```', 'failed'],
    ['Here:\n{\n  "status": "failed"\n}', 'failed'],
    ['{"success": false}', 'failed'],
    ['FAILED: no disk', 'failed'],
    ['❌ No disk.', 'failed'],
    ['Could not log in.', 'failed'],
    ['Question: which disk?', 'question'],
    ['Done. All pass.', 'done'],
    ['✅ **Completed**\nAll pass.', 'done'],
    ['{"success": true}', 'done'],
  ]
  for (const [text, status] of replies) t.same(parseReply(text), { status, text }, text)
})

t.test('a status that cannot be read is unclear, and so is none at all', async (t) => {
  const unclear = [
    'status: errors are down',
    'status:',
    'Hello.\nstatus: purple',
    'status: completed with errors',
    'status: done | question | failed',
    'Status: ❌ done',
    'status: done?',
    'Backup:\nstatus: done\nRestore:\nstatus: failed',
  ]
  for (const text of unclear)
    t.match(parseReply(text), { status: 'unclear', text, note: /read it/ }, text)
  const plain = [
    'Status of the failed jobs: none',
    'Failed: 0, passed: 12',
    'Error rates are down.',
    'Sorry, I could not finish: the disk is full.',
    'Done: 3 of 5',
    'Done-ish.',
    'Done, but the last step broke.',
    'I gave up, though it says\n```\nstatus: done\n```',
    'Sorry, I could not finish. The probe said:\nstatus: ok',
    'I gave up, though it says\n```\nstatus: running\n```',
    'It runs.\n```\nStatus: active\n```',
  ]
  for (const text of plain)
    t.match(parseReply(text), { status: 'unclear', note: /no status/ }, text)
  t.has(parseReply('The start of a long reply', 1e6, true), { status: 'unclear' })
})

t.test('a reply with NULs or stray bytes keeps its status and text, and says so', async (t) => {
  const note = /not all UTF-8 text/
  const pasted = parseReply('status: failed\na.txt\0\nb.txt')
  t.has(pasted, { status: 'failed', text: 'a.txt\0\nb.txt' })
  t.match(pasted.note, note)
  const latin1 = Buffer.from('status: done\nCafé booked.', 'latin1').toString()
  t.match(parseReply(latin1), { status: 'done', text: 'Caf\uFFFD booked.', note })
  t.has(parseReply('The disk is full.\0'), { status: 'unclear', text: 'The disk is full.\0' })
})

t.test('UTF-16 and pictures are unclear, and are never taken for done', async (t) => {
  const utf16 = Buffer.from('\uFEFFStatus: done\r\nWhich disk?', 'utf16le')
  const picture = Buffer.from([137, 80, 78, 71, 26, 0, 0])
  for (const bytes of [utf16, Buffer.from(utf16).swap16(), picture])
    t.match(parseReply(bytes.toString(), bytes.length), {
      status: 'unclear',
      text: `[${bytes.length} bytes that are not UTF-8 text]`,
      note: /save it as UTF-8/,
    })
  const unmarked = utf16.subarray(2).toString()
  t.match(parseReply(unmarked), { status: 'unclear', note: /save it as UTF-8/ })
})

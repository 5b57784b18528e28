import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { scratchFolder } from '#fixtures/processes.js'
import { claudeCode } from '#agents/kinds/claude-code/index.js'
import { run } from '#agents/logs/sessions/running.program.cjs'

const statusFile = join(scratchFolder(t), '7.json')
writeFileSync(statusFile, JSON.stringify({ pid: 7, sessionId: 'shop', procStart: '100' }))
const claude = { pid: 7, parent: 1, startedAt: '100', argv: ['/usr/bin/claude'] }

const among = (...processes) =>
  run(
    { ...claudeCode.processes, root: '' },
    { processes: async () => processes, glob: () => [statusFile, `${statusFile}.gone`] },
  )

t.test('a status file counts only while its own process lives', async (t) => {
  t.same(await among(claude), { ids: ['shop'], isComplete: true })
  t.same(await among(), { ids: [], isComplete: true })
  const reused = { ...claude, startedAt: '900', argv: ['vim', 'claude.md'] }
  t.same(await among(reused), { ids: [], isComplete: true })
})

t.test(
  'a process with no known session leaves the rest in doubt, unless it is a launcher',
  async (t) => {
    const script = { pid: 8, parent: 1, argv: ['node', '--no-warnings', '/opt/claude-code/cli.js'] }
    t.same(await among(claude, script), { ids: ['shop'], isComplete: false })
    t.same(await among({ ...claude, parent: 8 }, script), { ids: ['shop'], isComplete: true })
  },
)

import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { appendLog, said, writeBot } from '#fixtures/bots.js'
import { startGateway } from '#fixtures/gateway.js'
import { KEYS } from '#fixtures/keys.js'
import { scratchFolder } from '#fixtures/processes.js'

const home = scratchFolder(t)
const LOGS = `
  .claude/projects/shop/1.jsonl .claude/projects/shop/1/subagents/2.jsonl .claude/history.jsonl
  .claude-work/projects/shop/1/tool-results/3.txt .codex/sessions/2026/01/02/rollout-1.jsonl
  .gemini/tmp/shop/chats/session-1.jsonl .grok/sessions/shop/1/updates.jsonl
  sand-data/agents/1/audit.jsonl sand-data/search-index.db-wal moved/sessions/1.jsonl
  configured/projects/shop/1.jsonl dotfiles/gemini/tmp/shop/logs.json`
  .trim()
  .split(/\s+/)
const OTHERS = ['.claude/projects/shop/memory/MEMORY.md', '.grok/sessions/shop/1/images/1.svg']

fs.mkdirSync(join(home, 'dotfiles/gemini'), { recursive: true })
fs.symlinkSync('dotfiles/gemini', join(home, '.gemini'))
for (const name of [...LOGS, ...OTHERS]) {
  fs.mkdirSync(dirname(join(home, name)), { recursive: true })
  fs.writeFileSync(join(home, name), `needle ${KEYS.anthropic}`)
}
fs.symlinkSync(LOGS[0], join(home, 'shortcut'))
const bot = writeBot(home, 2, 'Ops')
appendLog(bot.transcript, said(`needle ${KEYS.anthropic}`, Date.now()))

const sources = { 'grok-bot': {}, 'claude-code': { dir: '~/configured' } }
const gateway = await startGateway(t, {
  home,
  plugins: { 'tools-shell': null, 'tools-agents': { sources } },
  computer: { env: { CODEX_HOME: join(home, 'moved') } },
})

for (const scope of ['read', 'message']) {
  t.test(`a ${scope} token cannot go round the masking by reading a log’s file`, async (t) => {
    const client = await gateway.connect(gateway.mint({ scope }))
    for (const path of [...LOGS, bot.transcript, 'shortcut'])
      t.match(await client.fail('read_file', { path }), /^FORBIDDEN: .*agent_transcript/, path)
    for (const path of OTHERS) t.match((await client.call('read_file', { path })).content, 'needle')
    const { entries } = await client.call('agent_transcript', { agent: 'Ops' })
    t.equal(entries.at(-1).text, 'needle [secret]')
  })
}

t.test('a search leaves logs out below control, and control reads them', async (t) => {
  const reader = await gateway.connect(gateway.mint({ scope: 'read' }))
  const search = { path: '~/sand-data', pattern: 'needle' }
  t.same((await reader.call('search_files', search)).matches, [])
  t.equal((await gateway.call('search_files', search)).matches.length, 3)
  for (const path of LOGS) t.match((await gateway.call('read_file', { path })).content, 'needle')
})

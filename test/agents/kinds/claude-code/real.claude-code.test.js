// With KEEP_FIXTURES=1 this also rewrites the log that `npm test` reads.
import '#fixtures/only-loopback.js'
import { writeFileSync } from 'node:fs'
import t from 'tap'
import { realLogCases } from '../real-log-cases.js'

const CONVERSATION = ['user', 'assistant', 'system', 'ai-title', 'last-prompt']
const NOT_KEPT = ['usage', 'model', 'requestedModel', 'rendered']

t.setTimeout(300_000)

/** The other records hold Claude Code's own prompts, so only their types are kept. */
function trimmed(line, home) {
  const record = JSON.parse(line.replaceAll(home, '/home/ann'))
  const { type, attachment } = record
  const bare = { type, attachment: attachment && { type: attachment.type } }
  const kept = CONVERSATION.includes(type) ? record : bare
  return `${JSON.stringify(kept, (key, value) => (NOT_KEPT.includes(key) ? undefined : value))}\n`
}

t.test('a conversation with the real Claude Code', { timeout: 300_000 }, async (t) => {
  const { home, log } = await realLogCases(t, 'claude', 'claude-code')
  if (!process.env.KEEP_FIXTURES) return
  const lines = log
    .trim()
    .split('\n')
    .map((line) => trimmed(line, home))
  writeFileSync(new URL('recorded.jsonl', import.meta.url), lines.join(''))
})

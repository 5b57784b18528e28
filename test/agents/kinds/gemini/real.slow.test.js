import '#fixtures/only-loopback.js'
import t from 'tap'
import { realLogCases } from '../real-log-cases.js'

t.setTimeout(300_000)

t.test('a conversation with the real Gemini CLI', { timeout: 300_000 }, (t) =>
  realLogCases(t, 'gemini', 'gemini'),
)

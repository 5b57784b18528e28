import '#fixtures/only-loopback.js'
import t from 'tap'
import { realLogCases } from './real-log-cases.js'

t.setTimeout(300_000)

await realLogCases(t, 'codex', 'codex')

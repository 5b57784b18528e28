import '#fixtures/only-loopback.js'
import t from 'tap'
import { coordinatorCases } from './real-agent-cases.js'

t.setTimeout(300_000)

await coordinatorCases(t, 'gemini')

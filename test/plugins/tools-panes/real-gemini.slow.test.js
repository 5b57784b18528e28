import '#fixtures/only-loopback.js'
import t from 'tap'
import { testRealAgent } from './real-suite.js'

await testRealAgent(t, 'gemini')

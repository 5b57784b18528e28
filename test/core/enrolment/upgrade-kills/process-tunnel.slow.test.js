import t from 'tap'
import { killBeforeEachStep } from '#fixtures/upgrade-kills.js'

t.test('the process is killed before each step of replacing the keeper of 0.1.0', (t) =>
  killBeforeEachStep(t, { victim: 'process', version: '0.1.0', via: 'tunnel' }),
)

import t from 'tap'
import { killBeforeEachStep } from '#fixtures/upgrade-kills.js'

t.test('the gateway is killed before each step of replacing the keeper of 0.2.0', (t) =>
  killBeforeEachStep(t, { victim: 'gateway', version: '0.2.0', via: 'relay' }),
)

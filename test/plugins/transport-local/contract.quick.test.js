import t from 'tap'
import { checkContract } from '#fixtures/contract.js'

t.test('the local transport keeps the transport contract', (t) => checkContract(t, { plugins: {} }))

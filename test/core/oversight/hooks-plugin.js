// A hook that does as each call tells it, and tools that show what a plugin hears of the owner's controls.
import { Type } from 'gangway-mcp/plugin'

const tool = (name, effect, run) => {
  const input = Type.Object({}, { additionalProperties: true })
  return { name, description: name, effect, input, run }
}

export default async ({ gangway }) => {
  const heard = { ran: [], resumed: 0, withdrawn: [] }
  const realNow = Date.now
  gangway.addHook(({ input: { hook = 'allow' } }) => {
    if (hook === 'throw') throw new Error('a broken hook')
    return hook === 'hang' ? new Promise(() => {}) : { verdict: hook, reason: 'It was told to.' }
  })
  gangway.onResume(() => void heard.resumed++)
  let withdrawalsToFail = 0
  gangway.onWithdraw((id) => {
    if (withdrawalsToFail-- > 0) throw new Error('a broken queue')
    if (!heard.withdrawn.includes(id)) heard.withdrawn.push(id)
  })
  gangway.addTools([
    tool('act', 'control', ({ note }) => ({ count: heard.ran.push(note) })),
    tool('heard', 'read', (_, { caller }) => ({
      ...heard,
      paused: gangway.paused,
      needs: gangway.needs.list(caller),
      events: gangway.events.after(caller, '0').events.filter(({ need }) => need),
    })),
    tool('fail_withdrawals', 'read', ({ times }) => {
      withdrawalsToFail = times
      return {}
    }),
    tool('set_clock', 'read', ({ aheadMs }) => {
      Date.now = () => realNow() + aheadMs
      return {}
    }),
  ])
}

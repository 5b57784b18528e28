import { existsSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { until } from '#fixtures/processes.js'
import { startBehindProxy } from './behind-proxy.js'

const { gateway, proxy, sh, firstCheck } = await startBehindProxy(t)

t.test(
  'when packets vanish, the call fails, status says so, the link heals and nothing runs twice',
  async (t) => {
    const call = gateway.fail('run_command', { command: 'echo once >> count; sleep 40' })
    await until(() => existsSync(join(gateway.home, 'count')))
    proxy.freeze()
    t.match(await firstCheck(), { ok: false, detail: /did not answer/ })
    t.match(await call, /^OUTCOME_UNKNOWN/)
    await gateway.untilOnline()
    t.equal((await sh('cat count')).stdout, 'once\n')
  },
)

// What `status` says of the gateway's own disk and load. Each is silent while all is well.
import { statfsSync } from 'node:fs'
import type { Caller } from '../auth/caller.js'
import type { Store } from '../store/store.js'
import type { Shares } from '../tools/shares.js'
import type { Check } from './check.js'

/** With less room than this, a small write may pass and the next one fail. */
const NEARLY_FULL_BYTES = 1_000_000
const MANY_CALLS = 50

export function checkStore({ dataDir, writer }: Store): Check[] {
  writer.probe()
  const { bavail, bsize } = statfsSync(dataDir)
  const checks: Check[] = []
  if (writer.trouble) {
    const { problem, fix } = writer.trouble
    const detail = `${problem} Reading goes on, but no call can act.`
    checks.push({ name: 'database', ok: false, detail, fix })
  }
  if (bavail * bsize < NEARLY_FULL_BYTES) {
    const detail = `The gateway’s disk is full or nearly so: ${Math.floor((bavail * bsize) / 1000)} kB are free in ${dataDir}.`
    checks.push({ name: 'disk', ok: false, detail, fix: 'Free some space on it.' })
  }
  if (writer.dropped > 0) {
    const detail = `Up to ${writer.dropped} reads and refusals are missing from the audit log, because the database could not be written for too long.`
    checks.push({ name: 'audit', ok: false, optional: true, detail })
  }
  return checks
}

/** Who holds many calls. A token's name may be an address, so not every caller is told it. */
export function checkShares(shares: Shares, caller: Caller): Check[] {
  const limit = shares.limit()
  return shares
    .holders()
    .filter(({ calls }) => calls >= Math.min(MANY_CALLS, limit))
    .map(({ principal: { id, account }, calls }) => {
      const isNamed = caller.scope === 'control' || caller.id === id
      const who = isNamed ? `${account} (${id})` : 'Another token'
      const detail = `${who} has ${calls} calls running, and may have ${limit}.`
      if (calls < limit) return { name: 'calls', ok: true, detail }
      const fix = `If that is not meant, end them with \`gangway token revoke ${isNamed ? id : 'ID'}\`.`
      return { name: 'calls', ok: false, optional: true, detail, fix }
    })
}

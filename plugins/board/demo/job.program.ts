// The demo's sample job. It only prints, and it ends with the gateway whose process id it is given.
import { setTimeout as sleep } from 'node:timers/promises'
import type { JobScript } from 'gangway-mcp/plugin'

const PAGES = 3600

export const run: JobScript = async (gateway, print) => {
  for (let page = 1; page <= PAGES; page++) {
    // Signal 0 does nothing, but throws once the process has gone.
    process.kill(Number(gateway), 0)
    print(`Indexed page ${page} of ${PAGES}`)
    await sleep(1000)
  }
}

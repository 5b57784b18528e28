#!/usr/bin/env node
// The relay's daemon. It knows only how to reach the gateway and run a command for it.
// Whatever may change belongs in the helper.
import { text } from 'node:stream/consumers'
import { enrol } from './enrol.js'
import { holdLink } from './hold-link.js'

/** Tells the keeper that the gateway does not know this computer. */
const UNKNOWN_STATUS = 77

/** Resolves to the exit status. */
async function main(command: string | undefined): Promise<number> {
  if (command === 'enrol') return enrol(await text(process.stdin)).then(() => 0)
  if (command === 'run') return holdLink().then(() => UNKNOWN_STATUS)
  throw new Error('Usage: link enrol | link run')
}

main(process.argv[2]).then(
  (status) => process.exit(status),
  (error: unknown) => {
    console.error(error instanceof Error ? error.message : error)
    process.exit(1)
  },
)

// Runs on the computer: reads a KeyRequest from stdin, presses the keys on $DISPLAY, prints a KeyReport.
// It is a process of its own, not a `computer.run` program, because it blocks while xdotool types and
// the x11 package takes its display and cookie from the environment.
import { json } from 'node:stream/consumers'
import { createClient, type Display } from 'x11'
import { press, type KeyRequest } from './press.js'

function fail(error: unknown): never {
  console.error(error instanceof Error ? error.message : error)
  process.exit(1)
}

async function main(x: Display): Promise<void> {
  const request = (await json(process.stdin)) as KeyRequest
  console.log(JSON.stringify(await press(x, request)))
  x.client.removeAllListeners('end').terminate()
}

createClient({ shm: false, disableBigRequests: true }, (error, x) => {
  if (error) fail(error)
  main(x).catch(fail)
})
  .on('error', fail)
  .on('end', () => fail('the X server hung up'))

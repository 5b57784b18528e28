// Claude Code runs this beside each dialog, as its PermissionRequest hook, and takes what it prints as
// the answer. It offers the request on a socket for as long as the dialog is open, and needs no gateway.
// A client that sends nothing is told the request. Anything else that it sends is the decision.
import { once } from 'node:events'
import { readFileSync, rmSync } from 'node:fs'
import { createServer, type Socket } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { withShortPath } from 'gangway-mcp/program'
import { isObject, parseJson, textAt } from '../../../logs/fields.js'
import type { Offer } from './hooks.js'
import { parseStatus, type Status } from './status.js'

/** With no dialog, as under `claude -p`, Claude Code waits for its hook. */
const DIALOG_MS = 1000
const POLL_MS = { opening: 10, open: 200 }
/** A status file is empty for a moment each time that it is rewritten. */
const MOST_BAD_READS = 5

const [home = '', sockets = ''] = process.argv.slice(2)
const claude = process.env.CLAUDE_PID ?? ''

async function main(): Promise<void> {
  const input = parseJson(await text(process.stdin))
  // A sub-agent's dialog is held back until its hook returns, which would lock the keyboard out.
  if (textAt(input, 'agent_id') !== undefined) return
  const opened = await untilOpen(textAt(input, 'session_id'))
  if (!opened) return

  const offer: Offer = { input, changedAt: opened.changedAt, since: performance.timeOrigin }
  const path = join(sockets, `${claude}-${process.pid}.sock`)
  process.on('exit', () => rmSync(path, { force: true }))
  const server = createServer({ allowHalfOpen: true }, (client) => serve(client, offer))
  await withShortPath(path, (short) => once(server.listen(short), 'listening'))
  await untilClosed(opened)
}

/** Another agent that reads Claude Code's settings has no status file, and so is not held up. */
async function untilOpen(sessionId: string | undefined): Promise<Status | undefined> {
  const deadline = performance.now() + DIALOG_MS
  while (performance.now() < deadline) {
    const status = readStatus()
    if (status && status.sessionId !== sessionId) return undefined
    if (status?.status === 'waiting') return status
    await sleep(POLL_MS.opening)
  }
  return undefined
}

/** Claude Code ends its hook when the person refuses, but not when they allow. */
async function untilClosed({ changedAt }: Status): Promise<void> {
  for (let badReads = 0; badReads < MOST_BAD_READS;) {
    await sleep(POLL_MS.open)
    process.kill(Number(claude), 0)
    const status = readStatus()
    if (status && status.changedAt !== changedAt) return
    badReads = status ? 0 : badReads + 1
  }
}

function readStatus(): Status | undefined {
  return parseStatus(readFileSync(join(home, 'sessions', `${claude}.json`), 'utf8'))
}

function serve(client: Socket, offer: Offer): void {
  let sent = ''
  client.setEncoding('utf8').on('data', (chunk: string) => (sent += chunk))
  client.on('error', () => undefined)
  client.on('end', () => {
    const decision = parseJson(sent)
    if (!isObject(decision)) return void client.end(JSON.stringify(offer))
    const output = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } }
    process.stdout.write(JSON.stringify(output), () => process.exit())
  })
}

// Whatever goes wrong, it says nothing and succeeds, or Claude Code would tell its user.
const quit = () => process.exit()
for (const ending of ['SIGTERM', 'SIGHUP', 'SIGINT', 'uncaughtException']) process.on(ending, quit)
main().then(quit, quit)

import { isatty } from 'node:tty'
import { setFlagsFromString } from 'node:v8'
import pTimeout from 'p-timeout'
import { OWNER } from '../auth/caller.js'
import { loadConfig } from '../config/config.js'
import { AFTER_RESTORE } from '../oversight/pause-record.js'
import { Server } from '../server.js'
import { failCurrentCall } from '../tools/handler.js'
import { printJson, printNewToken, type CommonOptions } from './output.js'

const SHUTDOWN_DEADLINE_MS = 15_000
const FIRST_TOKEN = { name: 'owner', scope: 'control' } as const

export async function serve(options: CommonOptions): Promise<void> {
  const config = loadConfig(options.config)
  const starting = Server.start(config, (error) => {
    console.error('Neither the new config nor the old one could be started:', String(error))
    process.exit(1)
  })
  const reload = async () => {
    await (await starting).reload()
    console.error('The config was reloaded.')
  }
  const hadTerminal = isatty(1)
  process.on('SIGHUP', () => {
    // The same signal tells that the terminal has closed, and that should end a gateway that ran in it.
    if (hadTerminal && !isatty(1)) process.kill(process.pid, 'SIGTERM')
    else
      reload().catch((error: unknown) =>
        console.error('The config was not reloaded.', String(error)),
      )
  })
  const gateway = await starting
  // On a roomy machine V8 lets garbage reach several times the live heap, which doubles our size.
  setFlagsFromString('--heap-growing-percent=50')
  const { grants, audit, sessions, pause } = gateway.core
  const url = `${config.publicUrl}/mcp`

  const stop = () => {
    const closed = pTimeout(
      gateway.close().then(() => 0),
      { milliseconds: SHUTDOWN_DEADLINE_MS, fallback: () => 1 },
    )
    void closed.then((status) => process.exit(status))
  }
  process.on('SIGINT', stop).on('SIGTERM', stop)
  // A promise that a plugin forgot to await must not take every other call down with it.
  process.on('unhandledRejection', (error) =>
    console.error('A plugin left an error unhandled:', error),
  )
  process.on('uncaughtException', (error) => {
    if (!failCurrentCall(error)) throw error
  })

  // With a config it may be a service, whose output is a log, and a log is no place for a token.
  const isFirstRun = config.file === undefined && grants.isEmpty()
  const first = isFirstRun ? grants.create(FIRST_TOKEN) : undefined
  if (first)
    audit.record({
      account: 'owner',
      grantId: first.id,
      tool: 'token-create',
      arguments: { id: first.id, ...FIRST_TOKEN },
      outcome: 'ok',
    })
  if (pause.state?.cause === 'restore')
    console.error(`The gateway is paused. ${AFTER_RESTORE.why} ${AFTER_RESTORE.next}`)
  else if (pause.isOn) console.error('The gateway is paused, until `gangway resume`.')
  if (options.json) {
    printJson({ url, ...first })
    return
  }
  console.log(`Gangway is serving ${url}`)
  if (first) {
    console.log('\nHere is your first token. It has the control scope, so it can run commands:')
    printNewToken(first.token, url)
    const link = sessions.provider?.invite(OWNER.account)
    if (link)
      console.log(`This link signs one browser in to the board, within 15 minutes:\n\n  ${link}\n`)
  } else if (grants.isEmpty()) {
    console.log('It has no tokens yet. Make one: gangway token create --name me --scope control')
  }
}

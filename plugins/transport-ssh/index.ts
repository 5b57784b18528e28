import { readFileSync } from 'node:fs'
import type { FastifyInstance } from 'fastify'
import fp from 'fastify-plugin'
import {
  defineTransport,
  GangwayError,
  isLoopback,
  LinkError,
  parseAddress,
  Type,
  type DialIn,
  type Route,
  type Static,
} from 'gangway-mcp/plugin'
import { DialledComputers } from './dialled.js'
import { DirectOptions, DirectRoutes } from './direct.js'
import { gatewayKey } from './keys.js'
import { TunnelServer } from './tunnel.js'

const ADD_TUNNEL = `Put this in the config:

plugins:
  transport-ssh:
    tunnel: 0.0.0.0:7422

Then open TCP port 7422 in this server's firewall, restart the gateway, and run \`gangway enroll\`.`

export const options = Type.Object({
  tunnel: Type.Optional(
    Type.String({ description: 'HOST:PORT on which computers dial in, such as 0.0.0.0:7422.' }),
  ),
  dial: Type.Optional(
    Type.String({
      description:
        'HOST:PORT that computers dial, if not the tunnel’s port at publicUrl’s host, as behind a CDN.',
    }),
  ),
})
type Options = Static<typeof options>

export default fp<Options>(
  async (app, settings) => {
    const { gangway } = app
    const dialIn = gangway.dialIn('ssh')
    const direct = new DirectRoutes(gangway)
    dialIn.onRevoked((name) => direct.forget(name))
    const tunnelTo =
      settings.tunnel === undefined
        ? noTunnel
        : openTunnel(app, dialIn, settings.tunnel, settings.dial)

    gangway.addTransport(
      defineTransport({
        name: 'ssh',
        options: DirectOptions,
        route({ name, options: { host, ...rest }, resolvePath }) {
          if (name === 'enrol') throw new Error('that name is taken by enrolment. Choose another.')
          if (host === undefined) return tunnelTo(name)
          return direct.route(name, { ...rest, host }, resolvePath)
        },
      }),
    )
  },
  { name: 'transport-ssh', fastify: '5.x' },
)

function openTunnel(
  app: FastifyInstance,
  dialIn: DialIn,
  listen: string,
  dial: string | undefined,
) {
  const address = parseAddress(listen)
  const dialled = dial === undefined ? undefined : parseAddress(dial)
  const key = gatewayKey(app.gangway.dataDir)
  const computers = new DialledComputers(dialIn, key, {
    hop: 'tunnel',
    problem: 'Its tunnel is down: it may be asleep.',
  })
  const server = new TunnelServer({ key, dialIn, computers, log: app.log })
  app.addHook('onReady', async () => {
    address.port = await server.listen(address).catch((error: unknown) => {
      const fix = 'Stop what is using that address, or change `tunnel` under transport-ssh.'
      throw new GangwayError('CANNOT_LISTEN', `The tunnel cannot listen: ${String(error)}.`, fix)
    })
  })
  app.addHook('onClose', async () => {
    server.close()
    computers.close()
  })

  const settings = () => {
    const host = dialled?.host ?? new URL(app.gangway.publicUrl).hostname.replace(/^\[|\]$/g, '')
    if (!dialled && !listen.includes(':') && !isLoopback(host)) {
      const problem = `\`tunnel: ${listen}\` listens on loopback only, where no other computer can reach it.`
      const fix = `Write \`tunnel: 0.0.0.0:${listen}\`, and restart the gateway.`
      throw new GangwayError('INVALID_CONFIG', problem, fix)
    }
    return { host, port: String((dialled ?? address).port), 'gateway-key': key.publicKey }
  }
  const program = readFileSync(new URL('link.sh', import.meta.url), 'utf8')
  return (name: string): Route => ({
    start: computers.start(name),
    enrolment: { program, settings },
  })
}

function noTunnel(): Route {
  const problem = 'The gateway has no port for computers to dial.'
  return {
    start() {
      throw new LinkError('tunnel', problem, ADD_TUNNEL)
    },
    enrolment: {
      program: '',
      settings() {
        throw new GangwayError('INVALID_CONFIG', problem, ADD_TUNNEL)
      },
    },
  }
}

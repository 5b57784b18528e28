import { readFileSync } from 'node:fs'
import fp from 'fastify-plugin'
import { defineTransport, Type, type Static } from 'gangway-mcp/plugin'
import { gatewayKey } from '../transport-ssh/public.js'
import { serveOwnRelay } from './gateway/own-relay.js'
import { RelayedComputers } from './gateway/computers.js'
import { parseRelayUrl } from './gateway/relay-url.js'
import { useSeparateRelay } from './gateway/separate-relay.js'
import { Identity } from './wire/identity.js'
import { pathOf } from './wire/paths.js'

export const options = Type.Object({
  url: Type.Optional(
    Type.String({
      description: 'A separate `gangway relay`. Left out, the gateway is its own, at publicUrl.',
    }),
  ),
  key: Type.Optional(
    Type.String({ description: 'A line of that relay’s --key-file. Computers never need it.' }),
  ),
  publish: Type.Boolean({
    default: false,
    description: 'Also serve /mcp at <url>/v1/mcp/<id>, to tokens made with --remote.',
  }),
})

export default fp<Static<typeof options>>(
  async (app, { url: given, key: relayKey, publish }) => {
    const { gangway } = app
    const url = given === undefined ? undefined : parseRelayUrl(given)
    if (publish && url === undefined)
      throw new Error('`publish` needs the `url` of a separate relay to publish on.')

    const key = gatewayKey(gangway.dataDir)
    const identity = new Identity(key.privateKey)
    const computers = new RelayedComputers(gangway.dialIn('relay'), key, (computer, error) =>
      app.log.warn({ computer, reason: String(error) }, 'a link through the relay was refused'),
    )
    app.addHook('preClose', async () => computers.close())
    if (url === undefined) await serveOwnRelay(app, identity.id, computers)
    const registration =
      url === undefined
        ? undefined
        : useSeparateRelay(app, { url, key: relayKey?.trim(), publish }, identity, computers)

    const enrolment = {
      program: readFileSync(new URL('daemon/link.program.cjs', import.meta.url), 'utf8'),
      settings: () => ({
        relay: url ?? gangway.publicUrl,
        'gateway-id': identity.id,
        'gateway-key': key.publicKey,
      }),
      downloadUrl: url ? (hash: string) => url + pathOf('download', identity.id, hash) : undefined,
    }
    gangway.addTransport(
      defineTransport({
        name: 'relay',
        route: ({ name }) => ({
          start: computers.expect(name, () => registration?.trouble),
          enrolment,
        }),
      }),
    )
  },
  { name: 'transport-relay', fastify: '5.x' },
)

import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { isIP } from 'node:net'
import { GangwayError, parseAddress, type PluginCommand } from 'gangway-mcp/plugin'
import { defaultKeyFile, ensureKeyFile } from './relay/keys.js'
import { GATEWAY_ID } from './wire/paths.js'

const MAKE_A_KEY =
  'Make one with `openssl rand -hex 32 > relay.key`, pass it as --key-file, and give each gateway the same text as transport-relay’s `key`.'

const relayCommand: PluginCommand = {
  name: 'relay',
  description: 'run a relay alone, for gateways and computers that cannot reach each other',
  options: [
    { flags: '--listen <HOST:PORT>', description: 'where to serve plain HTTP', required: true },
    {
      flags: '--key-file <FILE>',
      description:
        'keys, one a line, of which a gateway needs one (default: ~/.config/gangway/relay.key, made if need be)',
    },
    {
      flags: '--host <NAME=ID>',
      description: 'give a whole host name to the gateway with this id; may repeat',
      repeats: true,
    },
    {
      flags: '--trust-proxy <ADDRESS>',
      description: 'believe X-Forwarded-For from this address, as from loopback; may repeat',
      repeats: true,
    },
  ],

  async run({ listen, keyFile, host, trustProxy, json }) {
    const address = parseAddress(String(listen))
    const file = typeof keyFile === 'string' ? keyFile : ownKeyFile()
    const keys = readKeys(file)
    const { Relay } = await import('./relay/server.js')
    const relay = new Relay({
      keys,
      hosts: parseHosts(Array.isArray(host) ? host : []),
      trustedProxies: (Array.isArray(trustProxy) ? trustProxy : []).map(parseProxy),
    })

    await once(relay.server.listen(address), 'listening').catch((error: unknown) => {
      const fix = 'Stop what is using that address, or choose another with --listen.'
      throw new GangwayError('CANNOT_LISTEN', `${reasonOf(error)}.`, fix)
    })
    // Such as running out of file descriptors, which passes.
    relay.server.on('error', (error) => console.error(error.message))
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => relay.close())

    const bound = relay.server.address()
    const port = typeof bound === 'object' && bound ? bound.port : address.port
    const url = `http://${isIP(address.host) === 6 ? `[${address.host}]` : address.host}:${port}`
    const advice = `A gateway needs a key from ${file}, as transport-relay’s \`key\`.`
    console.log(
      json ? JSON.stringify({ url, keyFile: file }) : `The relay is serving ${url}\n${advice}`,
    )
  },
}

/** Even on loopback a relay needs a key, since a proxy in front of it brings everybody there. */
function ownKeyFile(): string {
  try {
    const file = defaultKeyFile()
    ensureKeyFile(file)
    return file
  } catch (error) {
    throw mistake(`A relay needs a key, and none could be made: ${reasonOf(error)}.`, MAKE_A_KEY)
  }
}

function readKeys(file: string): string[] {
  let text
  try {
    text = readFileSync(file, 'utf8')
  } catch (error) {
    throw mistake(`The key file cannot be read: ${reasonOf(error)}.`, MAKE_A_KEY)
  }
  const keys = text.split('\n').flatMap((line) => line.trim() || [])
  if (keys.length === 0) throw mistake(`${file} holds no key.`, MAKE_A_KEY)
  return keys
}

function parseHosts(pairs: string[]): Map<string, string> {
  const hosts = new Map<string, string>()
  for (const pair of pairs) {
    const [, name = '', id = ''] = /^([\w.-]+)(?::\d+)?=(.*)$/.exec(pair.toLowerCase()) ?? []
    if (!GATEWAY_ID.test(id)) {
      const fix =
        'Write a bare host name, =, and the id that `gangway status` shows on the gateway.'
      throw mistake(`--host ${pair} is not NAME=ID.`, fix)
    }
    if (hosts.has(name)) throw mistake(`--host names ${name} twice.`, 'Give it to one gateway.')
    hosts.set(name, id)
  }
  return hosts
}

function parseProxy(address: string): string {
  if (isIP(address)) return address
  throw mistake(`--trust-proxy ${address} is not an IP address.`, 'Write one such as 10.0.0.2.')
}

function mistake(problem: string, fix: string): GangwayError {
  return new GangwayError('INVALID_ARGUMENTS', problem, fix)
}

function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export const commands = [relayCommand]

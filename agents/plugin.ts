import fp from 'fastify-plugin'
import { BUILT_IN_KINDS } from './built-in.js'
import { secretsOf } from './homes.js'

export default fp(
  async ({ gangway }) => {
    for (const { logins, logs } of BUILT_IN_KINDS.map((kind) => secretsOf(kind))) {
      gangway.addSecretPaths(logins)
      gangway.addLogPaths(logs)
    }
  },
  { name: 'agents', fastify: '5.x' },
)

import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import helmet from '@fastify/helmet'
import fastifyStatic from '@fastify/static'
import type { FastifyInstance } from 'fastify'
import { SIGN_IN_PATH } from './protocol.js'

const NONE = "'none'"
const SELF = "'self'"

/** The page and its few files. They hold nothing private, so they need no session. */
export async function pageRoutes(app: FastifyInstance): Promise<void> {
  // The page's one script and one style are inline, and allowed by their hashes. 'self' would also
  // allow any file that is shared by link, since those come from this origin too.
  const hashes = JSON.parse(readFileSync(new URL('hashes.json', import.meta.url), 'utf8')) as {
    script: string
    style: string
  }
  await app.register(helmet, {
    contentSecurityPolicy: {
      useDefaults: false,
      directives: {
        defaultSrc: NONE,
        scriptSrc: `'${hashes.script}'`,
        styleSrc: `'${hashes.style}'`,
        imgSrc: [SELF, 'data:'],
        connectSrc: SELF,
        manifestSrc: SELF,
        workerSrc: SELF,
        baseUri: NONE,
        formAction: NONE,
        frameAncestors: NONE,
      },
    },
    xFrameOptions: { action: 'deny' },
    // That is for whatever ends TLS to decide.
    strictTransportSecurity: false,
  })
  await app.register(fastifyStatic, {
    root: fileURLToPath(new URL('public', import.meta.url)),
    wildcard: false,
    preCompressed: true,
  })
  app.get(SIGN_IN_PATH, (_, reply) => reply.sendFile('index.html'))
}

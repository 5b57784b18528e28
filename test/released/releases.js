import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { TestGateway } from '#fixtures/gateway.js'
import { restore } from './snapshot.js'

/** The records that freeze.js made, oldest first. */
export const releases = readdirSync(import.meta.dirname)
  .filter((name) => name.endsWith('.json.gz'))
  .sort(new Intl.Collator('en', { numeric: true }).compare)
  .map((name) => ({
    ...JSON.parse(gunzipSync(readFileSync(join(import.meta.dirname, name)))),
    version: name.replace('.json.gz', ''),
  }))

/** This build, on a release's config and data folder, beside the computer that the release enrolled. */
export async function restoredGateway(t, { snapshot, token }) {
  const gateway = new TestGateway(t)
  await gateway.configure()
  restore(gateway, snapshot)
  gateway.token = token
  return gateway
}

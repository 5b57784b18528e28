import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { parse, stringify } from 'yaml'
import { openSqlite } from '#core/store/sqlite.js'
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

/** A release's gateway, not yet started, and ways to add rows in that release's form. */
export async function restored(t, version) {
  const { tunnel } = releases.find((release) => release.version === version)
  const gateway = await restoredGateway(t, tunnel)
  const insert = (table, row) => {
    const columns = Object.keys(row)
    const values = columns.map((column) => `@${column}`)
    run(`INSERT INTO ${table} (${columns}) VALUES (${values})`, row)
  }
  const run = (sql, values = {}) => {
    const db = openSqlite(join(gateway.dataDir, 'gangway.db'))
    db.prepare(sql).run(values)
    db.close()
  }
  return { gateway, insert, run, bot: { computer: 'bots', agentId: tunnel.botId, agent: 'Ops' } }
}

export function setPlugins(gateway, plugins) {
  const config = parse(readFileSync(gateway.configFile, 'utf8'))
  Object.assign(config.plugins, plugins)
  writeFileSync(gateway.configFile, stringify(config))
}

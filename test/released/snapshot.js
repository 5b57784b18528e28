// Saves a stopped gateway and its computer as text, and restores them in another folder, on other
// ports and at a later time.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { dirname, join, relative } from 'node:path'
import { openSqlite } from '#core/store/sqlite.js'

const DATABASE = 'data/gangway.db'
/** Databases, of which only the gateway's is kept, and what running programs write afresh. */
const TRANSIENT = /\.db\b|\.lock$|\/run\/|\/programs\/|sshd_config$/
const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g

/** What differs from one machine and run to the next, by the placeholder that stands for it. */
function particulars(gateway) {
  return Object.entries({
    '@FOLDER@': gateway.folder,
    '@NODE_FOLDER@': dirname(process.execPath),
    '@PORT@': String(gateway.port),
    '@TUNNEL_PORT@': String(gateway.tunnelPort),
    '@USER@': `"user":"${userInfo().username}"`,
  })
}

/** Installed programs are kept byte for byte. */
const isProgram = (path) => /\/(link|keeper)$|\.c?js$/.test(path)

export function save(gateway) {
  const files = { [DATABASE]: { text: dump(join(gateway.folder, DATABASE)) } }
  for (const entry of readdirSync(gateway.folder, { recursive: true, withFileTypes: true })) {
    const file = join(entry.parentPath, entry.name)
    const path = relative(gateway.folder, file)
    if (!entry.isFile() || TRANSIENT.test(path)) continue
    files[path] = { text: readFileSync(file, 'utf8'), mode: statSync(file).mode & 0o777 }
  }
  for (const [path, file] of Object.entries(files)) {
    if (isProgram(path)) continue
    for (const [placeholder, value] of particulars(gateway)) {
      const pattern = /^\d+$/.test(value) ? new RegExp(`\\b${value}\\b`, 'g') : value
      file.text = file.text.replaceAll(pattern, placeholder)
    }
  }
  return { savedAt: Date.now(), files }
}

/** Stored times move forward as if the snapshot had just been saved, so that nothing in it expires. */
export function restore(gateway, { savedAt, files }) {
  const age = Date.now() - savedAt
  const adapt = (text) =>
    particulars(gateway)
      .reduce((result, pair) => result.replaceAll(...pair), text)
      .replace(ISO_TIME, (time) => new Date(Date.parse(time) + age).toISOString())
  for (const [path, { text, mode }] of Object.entries(files)) {
    const file = join(gateway.folder, path)
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
    if (path === DATABASE) openSqlite(file).exec(adapt(text)).close()
    else writeFileSync(file, isProgram(path) ? text : adapt(text), { mode })
  }
}

function dump(file) {
  const db = openSqlite(file)
  const statements = ['PRAGMA foreign_keys = OFF', 'BEGIN']
  const objects = db.prepare("SELECT * FROM sqlite_master WHERE name NOT LIKE 'sqlite%'").all()
  for (const { type, name, sql } of objects) {
    statements.push(sql)
    if (type !== 'table') continue
    const columns = db.pragma(`table_info("${name}")`).map((column) => `quote("${column.name}")`)
    for (const row of db.prepare(`SELECT ${columns} FROM "${name}"`).raw().all())
      statements.push(`INSERT INTO "${name}" VALUES (${row})`)
  }
  db.close()
  return [...statements, 'COMMIT'].join(';\n')
}

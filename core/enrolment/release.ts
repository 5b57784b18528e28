import { readFileSync } from 'node:fs'
import { sha256 } from '../auth/secrets.js'
import type { Enrolment } from '../computer/transport.js'
import type { KeeperFiles, KeeperVersion } from '../../protocol/keeper.js'
import { version as release } from '../version.js'

export interface KeeperRelease {
  files: KeeperFiles
  version: KeeperVersion
}

const known = new Map<string, KeeperRelease>()

/** The keeper and link program that this gateway installs on a transport's computers. */
export function releaseFor({ program: link }: Enrolment): KeeperRelease {
  const found = known.get(link)
  if (found) return found
  const script = readShipped('keeper.sh')
  const files = { script, program: readShipped('../../helper/keeper/main.program.cjs'), link }
  const made = { files, version: { release, hash: sha256(JSON.stringify(files)).slice(0, 16) } }
  known.set(link, made)
  return made
}

export function readShipped(name: string): string {
  return readFileSync(new URL(name, import.meta.url), 'utf8')
}

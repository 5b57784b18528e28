// A config names code to run, and `./gangway.yaml` may have come with somebody else's repository.
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Config } from './config.js'

const RECORD = 'served-config'

/** Notes in the data folder that the user runs this config's plugins anyway. */
export function recordServed(config: Config): void {
  const { file, dataDir } = config
  if (file === undefined || wasServed(config)) return
  writeFileSync(join(dataDir, RECORD), stampOf(file), { mode: 0o600 })
}

export function wasServed({ file, dataDir }: Config): boolean {
  try {
    return file !== undefined && readFileSync(join(dataDir, RECORD), 'utf8') === stampOf(file)
  } catch {
    return false
  }
}

/** A repository can bring a data folder too, but cannot know where on the disk it will be cloned, or when. */
function stampOf(file: string): string {
  const { ino, birthtimeNs } = statSync(dirname(file), { bigint: true })
  return `${ino} ${birthtimeNs} ${file}\n`
}

import { createHash, randomUUID } from 'node:crypto'
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { GangwayError } from 'gangway-mcp/plugin'
import ssh2, { type ParsedKey } from 'ssh2'

export interface KeyPair {
  privateKey: string
  /** As in `authorized_keys`. */
  publicKey: string
}

/** The gateway's one key, made on first use: its host key, and what it signs in to computers with. */
export function gatewayKey(dataDir: string): KeyPair {
  const file = join(dataDir, 'ssh_key')
  if (!existsSync(file)) createKey(file)
  const privateKey = readFileSync(file, 'utf8')
  const key = parseKey(privateKey)
  if (key) return { privateKey, publicKey: `${key.type} ${key.getPublicSSH().toString('base64')}` }
  const fix = 'Restore it from a backup, or delete it and enrol every computer again.'
  throw new GangwayError('STORE_FAILED', `${file} is not an SSH key.`, fix)
}

export function parseKey(text: string | undefined): ParsedKey | undefined {
  const key = ssh2.utils.parseKey(text ?? '')
  return key instanceof Error ? undefined : key
}

/** As `ssh-keygen -l` prints it. */
export function fingerprint(publicKey: Buffer): string {
  return `SHA256:${createHash('sha256').update(publicKey).digest('base64').replace(/=+$/, '')}`
}

function createKey(file: string): void {
  let key: string
  // About one of ssh2's keys in 256 starts with a zero byte, which it then cannot read back.
  do key = ssh2.utils.generateKeyPairSync('ed25519').private
  while (!parseKey(key))

  // `enroll` and `serve` may both get here at once. A hard link fails for the second of them.
  const staged = `${file}.${randomUUID()}`
  writeFileSync(staged, key, { mode: 0o600, flush: true })
  try {
    linkSync(staged, file)
  } catch (error) {
    if (!existsSync(file)) throw error
  } finally {
    rmSync(staged)
  }
}

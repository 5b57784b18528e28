// Both ends read a machine id: the helper to prove where it runs, and the gateway to know its own machine.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'

export const MACHINE_ID_FILE = '/etc/machine-id'

let platformUuid: string | undefined

/** Empty if it cannot be read. macOS has no such file, so there the default stands for the hardware's UUID. */
export function readMachineId(file: string): string {
  try {
    if (process.platform !== 'darwin' || file !== MACHINE_ID_FILE)
      return readFileSync(file, 'utf8').trim()
    const env = { PATH: `${process.env.PATH ?? ''}:/usr/sbin` }
    const options = { env, encoding: 'utf8', timeout: 5000 } as const
    return (platformUuid ||= parseIoreg(
      execFileSync('ioreg', ['-rd1', '-c', 'IOPlatformExpertDevice'], options),
    ))
  } catch {
    return ''
  }
}

export function parseIoreg(output: string): string {
  return /^\s*"IOPlatformUUID" = "([\dA-F-]{36})"$/m.exec(output)?.[1] ?? ''
}

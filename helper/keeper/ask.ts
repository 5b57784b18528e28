import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { platform } from '../platform/index.js'

/**
 * After hibernation a dead link looks alive, so only the gateway's word counts. We ask by making a
 * file, and the gateway renames it: to .heard at once, and to .done when queued work has been delivered.
 */
export function askGateway(home: string) {
  const ask = join(home, 'run/asks', `${process.pid}-${Math.floor(Date.now() / 1000)}`)
  const withdraw = () => {
    for (const ending of ['', '.heard', '.done']) rmSync(ask + ending, { force: true })
  }
  const done = () => existsSync(`${ask}.done`)
  writeFileSync(ask, '')
  process.on('exit', withdraw)
  return { heard: () => existsSync(`${ask}.heard`) || done(), done, withdraw }
}

/** Whether a living process is asking. No ask lasts ten minutes, so an older one's pid has been reused. */
export function isAsked(home: string): boolean {
  return readdirSync(join(home, 'run/asks')).some((name) => {
    const [pid = 0, seconds = 0] = name.split('-').map((part) => Number.parseInt(part))
    const isRecent = Math.abs(Date.now() / 1000 - seconds) < 600
    return pid > 0 && isRecent && platform.birthOf(pid) !== undefined
  })
}

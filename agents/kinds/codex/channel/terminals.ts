// Each Codex terminal serves tools to the daemon on a loopback port of its own, and the daemon tells each
// thread's port. So the process that listens there is the terminal that shows the thread.
import { execFile } from 'node:child_process'
import { readdir, readFile, readlink } from 'node:fs/promises'

const LISTENING = '0A'
const LSOF_MS = 5000

/** The ports on which a process listens. */
export function portsOf(pid: number): Promise<number[]> {
  return process.platform === 'darwin' ? askLsof(pid) : readProc(pid).catch(() => [])
}

async function readProc(pid: number): Promise<number[]> {
  const fds = await readdir(`/proc/${pid}/fd`)
  const held = await Promise.all(fds.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(() => '')))
  const rows = (await readFile(`/proc/${pid}/net/tcp`, 'utf8')).split('\n')
  return rows.flatMap((row) => {
    const [, address = '', , state, , , , , , inode = ''] = row.trim().split(/ +/)
    const isIts = state === LISTENING && held.includes(`socket:[${inode}]`)
    return isIts ? parseInt(address.slice(-4), 16) : []
  })
}

function askLsof(pid: number): Promise<number[]> {
  const args = ['-nPw', '-a', '-p', String(pid), '-iTCP', '-sTCP:LISTEN', '-Fn']
  return new Promise((resolve) => {
    execFile('/usr/sbin/lsof', args, { timeout: LSOF_MS }, (_, output) =>
      resolve([...output.matchAll(/^n.*:(\d+)$/gm)].map(([, port]) => Number(port))),
    )
  })
}

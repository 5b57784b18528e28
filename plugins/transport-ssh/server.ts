import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import ssh2, { type Algorithms, type Connection } from 'ssh2'
import { ALGORITHMS } from './guards.js'
import { joinWrites } from './join-writes.js'
import type { KeyPair } from './keys.js'

/** OpenSSH would choose ChaCha20, which ssh2 runs in WebAssembly at a fraction of AES's speed. */
const algorithms: Algorithms = {
  ...ALGORITHMS,
  cipher: ['aes128-gcm@openssh.com', 'aes256-gcm@openssh.com'],
}

/** Speaks SSH as the gateway on one connection. Whatever `serve` does not listen for is refused. */
export function serveSsh(
  socket: Duplex,
  key: KeyPair,
  serve: (connection: Connection) => void,
): void {
  const hangUp = () => socket.destroy()
  socket.on('error', hangUp)
  const settings = { hostKeys: [key.privateKey], ident: 'gangway', algorithms }
  const server = new ssh2.Server(settings, (connection) => {
    serve(connection.on('error', hangUp))
  })
  // ssh2 asks for a net.Socket, but needs only a stream.
  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment
  server.injectSocket(joinWrites(socket) as Socket)
}

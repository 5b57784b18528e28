import type { Duplex } from 'node:stream'

/**
 * ssh2 writes each packet in three parts. Through a tunnel that makes nine system calls, any of which
 * may wake the peer. This sends all that is written in one tick together. An ssh2 channel has no
 * `_writev`, so it is given one; ssh2's version is pinned, and a test holds it to this.
 */
export function joinWrites(stream: Duplex): Duplex {
  if (!stream._writev) {
    stream._writev = (chunks: { chunk: Buffer }[], done) =>
      stream._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'binary', done)
  }
  const write = stream.write.bind(stream)
  stream.write = (chunk: Buffer) => {
    if (stream.writableCorked === 0) {
      stream.cork()
      process.nextTick(() => stream.uncork())
    }
    return write(chunk)
  }
  return stream
}

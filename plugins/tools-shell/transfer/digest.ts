// The `Repr-Digest` header of RFC 9530.

export const formatDigest = (sha256: string) =>
  `sha-256=:${Buffer.from(sha256, 'hex').toString('base64')}:`

export function parseDigest(header: string | string[] | undefined): string | undefined {
  const base64 = /\bsha-256=:([\w+/=]+):/.exec(String(header))?.[1]
  return base64 && Buffer.from(base64, 'base64').toString('hex')
}

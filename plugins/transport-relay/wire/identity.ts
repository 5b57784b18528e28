import {
  createHash,
  createHmac,
  createPrivateKey,
  createPublicKey,
  hkdfSync,
  sign,
  timingSafeEqual,
  verify,
} from 'node:crypto'
import type { Claim } from './frames.js'

// What precedes the 32 raw bytes of an Ed25519 key in DER (RFC 8410).
const PRIVATE_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex')
const PUBLIC_PREFIX = Buffer.from('302a300506032b6570032100', 'hex')

/** A gateway's id on a relay, and the means to prove it. */
export class Identity {
  readonly id: string
  readonly #privateKey
  readonly #publicKey

  /** The key is derived, so that there is one secret to back up, and yet it signs nothing for SSH. */
  constructor(secret: string) {
    const seed = Buffer.from(hkdfSync('sha256', secret, '', 'gangway relay id v1', 32))
    const key = Buffer.concat([PRIVATE_PREFIX, seed])
    this.#privateKey = createPrivateKey({ key, format: 'der', type: 'pkcs8' })
    this.#publicKey = createPublicKey(this.#privateKey)
      .export({ format: 'der', type: 'spki' })
      .subarray(PUBLIC_PREFIX.length)
    this.id = idOf(this.#publicKey)
  }

  claim(nonce: string, relayKey?: string): Claim {
    const text = statement(this.id, nonce)
    return {
      type: 'claim',
      publicKey: this.#publicKey.toString('hex'),
      signature: sign(null, text, this.#privateKey).toString('hex'),
      keyProof: relayKey === undefined ? undefined : prove(relayKey, text).toString('hex'),
    }
  }
}

/** Why a claim must be refused, if it must. */
export function claimFault(
  claim: Claim,
  { id, nonce, relayKeys }: { id: string; nonce: string; relayKeys: readonly string[] },
): 'wrongKey' | 'wrongSignature' | undefined {
  const text = statement(id, nonce)
  const proof = Buffer.from(claim.keyProof ?? '', 'hex')
  const matches = (key: string) => proof.length > 0 && timingSafeEqual(prove(key, text), proof)
  if (!relayKeys.some(matches)) return 'wrongKey'

  const publicKey = Buffer.from(claim.publicKey, 'hex')
  const key = Buffer.concat([PUBLIC_PREFIX, publicKey])
  const signature = Buffer.from(claim.signature, 'hex')
  const isOwner =
    idOf(publicKey) === id && verify(null, text, { key, format: 'der', type: 'spki' }, signature)
  return isOwner ? undefined : 'wrongSignature'
}

function idOf(publicKey: Buffer): string {
  return createHash('sha256').update(publicKey).digest('hex').slice(0, 32)
}

function statement(id: string, nonce: string): Buffer {
  return Buffer.from(`gangway relay v1 register ${id} ${nonce}`)
}

function prove(relayKey: string, text: Buffer): Buffer {
  return createHmac('sha256', relayKey).update(text).digest()
}

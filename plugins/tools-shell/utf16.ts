/** By a byte order mark or, without one, by the NUL beside each of the first characters. UTF-32 with a mark counts. */
export function isUtf16(bytes: Buffer): boolean {
  return /^(fffe|feff|0000feff|(00(?!00)..){8}|((?!00)..00){8})/.test(bytes.toString('hex', 0, 16))
}

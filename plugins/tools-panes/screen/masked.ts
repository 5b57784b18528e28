import type { Mask } from 'gangway-mcp/plugin'

/**
 * Lines as a caller may see them. They are masked together, since a key may span several, and as the
 * end of a longer text, since its start may have scrolled away.
 */
export function maskLines(lines: readonly string[], mask: Mask): string[] {
  if (lines.length === 0) return []
  const cut = '…'
  return mask(cut + lines.join('\n'))
    .slice(cut.length)
    .split('\n')
}

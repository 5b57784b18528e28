import leven from 'leven'

const LONGEST_COMPARED = 100

/** The candidates that `word` may be a slip for, the likeliest first. */
export function nearest(word: string, candidates: Iterable<string>, limit = 3): string[] {
  const typed = word.slice(0, LONGEST_COMPARED).toLowerCase()
  const tolerance = Math.max(2, Math.floor(typed.length / 3))
  const score = (candidate: string): number => {
    const name = candidate.slice(0, LONGEST_COMPARED).toLowerCase()
    const distance = leven(typed, name)
    const overlaps = name.length > 2 && (name.includes(typed) || typed.includes(name))
    return overlaps ? Math.min(distance, tolerance) : distance
  }
  return [...new Set(candidates)]
    .map((candidate) => ({ candidate, distance: score(candidate) }))
    .filter(({ distance }) => distance <= tolerance)
    .sort((a, b) => a.distance - b.distance)
    .slice(0, limit)
    .map(({ candidate }) => candidate)
}

/** A next step for someone who typed `word` where one of `candidates` was wanted. */
export function suggest(word: string, candidates: string[]): string {
  const [best] = nearest(word, candidates)
  if (best !== undefined) return `Did you mean "${best}"?`
  return candidates.length > 0 ? `Choose from: ${candidates.join(', ')}.` : 'Leave it out.'
}

// Text that looks the same but is not, such as an accent written as a letter and a mark, or the
// narrow space in a screenshot's name. It is only ever named: nothing is read or changed in its place.

/** What Unicode's compatibility forms leave apart: each character of a key stands for its value. */
const RESEMBLING = {
  '‘’‚‛ʼ′': "'",
  '“”„‟': '"',
  '‐‒–—―−': '-',
  '\r': '',
}
const CYRILLIC_AND_GREEK = 'аеорсухіјѕАВЕКМНОРСТХΑΒΕΖΗΙΚΜΝΟΡΤΥΧο'
const LATIN = 'aeopcyxijsABEKMHOPCTXABEZHIKMNOPTYXo'
const PLAIN = new Map([
  ...Object.entries(RESEMBLING).flatMap(([all, plain]) =>
    Array.from(all, (each) => [each, plain] as const),
  ),
  ...Array.from(CYRILLIC_AND_GREEK, (each, index) => [each, LATIN.charAt(index)] as const),
])

const UNUSUAL = /\r|[^\0-\x7f]\p{M}{0,8}/gu
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/u
const LETTER_WITH_MARKS = /[^]\p{M}*/gu
const MAX_CANDIDATES = 100
const MAX_DIFFERENCES = 3
const MAX_SHOWN_CHARS = 500

/** Two texts look alike if they fold to the same. */
export function fold(text: string): string {
  const known = new Map<string, string>()
  return text.replace(UNUSUAL, (unusual) => {
    const plain = known.get(unusual) ?? foldLetter(unusual)
    known.set(unusual, plain)
    return plain
  })
}

function foldLetter(letter: string): string {
  const plainOf = (each: string) => (INVISIBLE.test(each) ? '' : (PLAIN.get(each) ?? each))
  return Array.from(letter.normalize('NFKD'), plainOf).join('')
}

/** The first part of `text` that looks like `wanted`. */
export function findLookAlike(text: string, wanted: string) {
  const [folded, sought] = [fold(text), fold(wanted)]
  if (sought === '') return undefined
  const unfold = unfolder(text)
  for (let tried = 0, from = 0; tried < MAX_CANDIDATES; tried++) {
    const at = folded.indexOf(sought, from)
    if (at < 0) break
    from = at + sought.length
    const index = unfold(at)
    const found = text.slice(index, unfold(from))
    // "cafe" begins a folded "café", and yet does not look like it.
    if (fold(found) === sought) return { index, found }
  }
  return undefined
}

/** Maps positions in `fold(text)`, given in rising order, back to `text`. */
function unfolder(text: string): (position: number) => number {
  const letters = text.matchAll(UNUSUAL)
  const growths = new Map<string, number>()
  let next = letters.next()
  let shift = 0
  return (position) => {
    for (; !next.done && next.value.index + shift < position; next = letters.next()) {
      const [letter] = next.value
      const growth = growths.get(letter) ?? foldLetter(letter).length - letter.length
      growths.set(letter, growth)
      shift += growth
    }
    return position - shift
  }
}

/** Such as `U+202F in place of U+0020`, and how to write `found` exactly. */
export function describeLookAlike(found: string, given: string): string {
  const differences = new Set<string>()
  for (const [theirs, ours] of differing(found, given)) {
    if (ours === '') differences.add(`an extra ${codePoints(theirs)}`)
    else if (theirs === '') differences.add(`no ${codePoints(ours)}`)
    else differences.add(`${codePoints(theirs)} in place of ${codePoints(ours)}`)
    if (differences.size === MAX_DIFFERENCES) break
  }
  const exact = found.length > MAX_SHOWN_CHARS ? '' : ` In JSON it is ${asAsciiJson(found)}.`
  return `It has ${[...differences].join(', and ')}.${exact}`
}

/** The shortest pairs of parts that differ, in two texts that look alike. */
function* differing(one: string, other: string): Generator<[string, string]> {
  const lettersOf = (text: string) =>
    (text.replaceAll('\r\n', '\n').match(LETTER_WITH_MARKS) ?? []).toReversed()
  const [ones, others] = [lettersOf(one), lettersOf(other)]
  while (ones.length + others.length > 0) {
    let [left, right] = [ones.pop() ?? '', others.pop() ?? '']
    if (left === right) continue
    if (left !== '' && fold(left) === '') {
      others.push(right)
      right = ''
    } else if (right !== '' && fold(right) === '') {
      ones.push(left)
      left = ''
    }
    // One letter may stand for several, as an ellipsis does.
    while (fold(left).length < fold(right).length && ones.length > 0) left += ones.pop() ?? ''
    while (fold(right).length < fold(left).length && others.length > 0) right += others.pop() ?? ''
    yield [left, right]
  }
}

const hexOf = (character: string) => (character.codePointAt(0) ?? 0).toString(16).padStart(4, '0')

export function codePoints(text: string): string {
  return Array.from(text, (each) => `U+${hexOf(each).toUpperCase()}`).join(' ')
}

function asAsciiJson(text: string): string {
  return JSON.stringify(text).replace(/[^ -~]/g, (each) => `\\u${hexOf(each)}`)
}

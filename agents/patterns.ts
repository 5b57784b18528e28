// Pieces of pattern that the kinds share. Dialogs are known by their structure, so rules hardly name any.
export const pattern = String.raw

export const UUID = pattern`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`
export const BRAILLE = pattern`[\u2800-\u28ff]`
/** The start of a title that has no spinner, of whatever kind. */
export const NO_GLYPH = pattern`^(?=$|[\p{L}\p{N}~]|[!-~]\S)`
/** The agent has said nothing since. A spinner that it has written below is history. */
export const LATEST = pattern`(?![^]*\n ?[●⏺•✦✻■] )`
/** Any glyph but a bullet. */
export const GLYPH = pattern`[^\s\p{L}\p{N}●⏺❯›>∷■•-]`
export const TIMED_SPINNER = pattern`^ *${GLYPH} +\p{L}.*… *\(?(.* · )?\d+(\.\d)?[hms]\b${LATEST}`

/** The hint itself, in brackets or in a footer, and not a sentence that mentions it. */
export function hint(words: string): string {
  return pattern`(^ *|\(|[·•│] +)${words}(\)|, \d| *[·•│]|$)${LATEST}`
}

/** A program's name itself, or as Nix and other launchers decorate it. */
export function named(name: string): string {
  return pattern`(^|/)\.?${name}(-(un)?wrapped_*|-raw)?(\.[cm]?js|\.exe)?$`
}

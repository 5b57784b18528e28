/** Joins arguments into a line that a POSIX shell splits back into the same arguments. */
export function shellJoin(argv: readonly string[]): string {
  const quote = (word: string) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
  return argv.map(quote).join(' ')
}

/** A fix that must run on the computer, worded also for an owner who has only a phone. */
export function fixOnComputer(command: string): string {
  return (
    `On the computer, run \`${command}\`. From a phone, paste this to an agent that runs there: ` +
    `"Please run \`${command}\` in your shell and tell me what it prints."`
  )
}

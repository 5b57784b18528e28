import type { Outcome } from './outcome.js'
import type { Call, Pipeline } from './pipeline.js'

/** A call from the command line or the board. A person who repeats one means it, so none is replayed. */
export async function callAsPerson(
  pipeline: Pipeline,
  call: Pick<Call, 'principal' | 'name' | 'arguments' | 'unaudited'>,
  signal?: AbortSignal,
): Promise<Outcome> {
  const control = new AbortController()
  const cancel = () => control.abort()
  if (signal?.aborted) cancel()
  signal?.addEventListener('abort', cancel)
  try {
    return await pipeline.call({ ...call, control })
  } finally {
    signal?.removeEventListener('abort', cancel)
  }
}

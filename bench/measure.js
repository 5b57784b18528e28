import { readFileSync } from 'node:fs'

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]
}

/** The median time of each action, in ms. They take turns, so that noise falls on all alike. `before` is not timed. */
export async function medians(actions, { runs = 200, warmUp = Math.ceil(runs / 5), before } = {}) {
  const times = actions.map(() => [])
  for (let run = -warmUp; run < runs; run++) {
    for (const [index, action] of actions.entries()) {
      before?.()
      const started = performance.now()
      await action()
      if (run >= 0) times[index].push(performance.now() - started)
    }
  }
  return times.map(median)
}

/** A process's resident memory in MB: now, and at its peak. */
export function memoryOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  const megabytes = (field) => (new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1] * 1024) / 1e6
  return { now: megabytes('VmRSS'), peak: megabytes('VmHWM') }
}

/** The time that these processes, and the children that they have waited for, have had on a CPU. */
export function cpuMs(pids, { children = true } = {}) {
  const ticks = pids.flatMap((pid) => {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')
      return fields.slice(11, children ? 15 : 13)
    } catch {
      // A child that has just ended, which its parent counts.
      return []
    }
  })
  return ticks.reduce((sum, each) => sum + Number(each) * 10, 0)
}

export const ms = (value) => `${value.toFixed(value < 100 ? 1 : 0)} ms`
export const mb = (value) => `${value.toFixed(0)} MB`
export const times = (value) => `${value.toFixed(value < 10 ? 2 : 0)}×`

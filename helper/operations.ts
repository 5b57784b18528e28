import * as fs from 'node:fs/promises'
import type { InputOf, OperationName, ResultOf } from '../protocol/operations.js'
import { detach, exec, execAttached, findDetached, goOnAsJob } from './commands/exec.js'
import { list } from './files/list.js'
import { read, readStream } from './files/read.js'
import { recoverWrites } from './files/recovery.js'
import { scan } from './files/scan.js'
import { tail } from './files/tail.js'
import { watch } from './files/watch.js'
import { write } from './files/write.js'
import { jobOutput, readJob } from './jobs/pages.js'
import { startJob } from './jobs/start.js'
import {
  awaitJob,
  cancelJob,
  endedJobs,
  removeJobs,
  removeStrayJobs,
  watchJob,
} from './jobs/state.js'
import type { RequestContext } from './machine.js'
import { platform } from './platform/index.js'
import { findProgram, load, placeProgram, run } from './programs.js'

type Handler<Name extends OperationName> = (
  input: InputOf<Name>,
  context: RequestContext,
) => ResultOf<Name> | Promise<ResultOf<Name>>

export const operations: { [Name in OperationName]: Handler<Name> } = {
  identify: (_, { machine }) => machine.identify(),
  async claim({ id }, { machine }) {
    const facts = await machine.claim(id)
    await recoverWrites(machine)
    return facts
  },
  ping: () => null,
  processes: () => platform.processes(),
  ...{ exec, detach, findDetached, findProgram, placeProgram, load, run },
  ...{ read, readStream, list, scan, tail, watch },
  write: (request, context) => write(request, context.body(), context),
  rename: ({ from, to }, { machine }) => fs.rename(machine.resolve(from), machine.resolve(to)),
  remove: ({ path }, { machine }) => fs.rm(machine.resolve(path), { force: true }),
  makeFolder: ({ path }, { machine }) => fs.mkdir(machine.resolve(path), { recursive: true }),
  ...{ startJob, awaitJob, watchJob, readJob, jobOutput, cancelJob, endedJobs, removeJobs },
  ...{ execAttached, goOnAsJob, removeStrayJobs },
}

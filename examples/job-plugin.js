// A plugin with work that may outlast a call, and a table of its own: it archives a folder as a job,
// and remembers each archive that was made.
import fp from 'fastify-plugin'
import { defineTool, GangwayError, JobState, Type } from 'gangway-mcp/plugin'

// Each step runs once, in order. To change a table, add a step; never edit one that has been released.
const MIGRATIONS = [
  'CREATE TABLE archives_made (job TEXT PRIMARY KEY, path TEXT NOT NULL) STRICT',
  'ALTER TABLE archives_made ADD COLUMN durationMs INTEGER',
]

export default fp(
  async (app) => {
    const db = app.gangway.migrate('archives', MIGRATIONS)

    const jobs = app.gangway.addJobKind({
      tool: 'archive_folder',
      // This is stored with the job, so `result` has it even after the gateway restarts.
      data: Type.Object({ path: Type.String() }),
      // It runs each time that somebody asks for the result, so it must be safe to repeat.
      async result({ id, data: { path }, exitCode, durationMs, output }) {
        if (exitCode !== 0) {
          const { stderr } = await output(1000)
          throw new GangwayError('FAILED', `tar did not finish. ${stderr}`, 'Check the folder.')
        }
        db.prepare('INSERT OR IGNORE INTO archives_made VALUES (?, ?, ?)').run(id, path, durationMs)
        return { path }
      },
    })

    const archiveFolder = defineTool({
      name: 'archive_folder',
      title: 'Archive a folder',
      description: 'Packs a folder into FOLDER.tgz. If that takes long, follow it with get_job.',
      effect: 'control',
      input: Type.Object({ folder: Type.String() }),
      output: Type.Object({
        job: Type.String(),
        state: JobState,
        progress: Type.Optional(Type.String()),
        path: Type.Optional(Type.String()),
      }),
      async run({ folder }, context) {
        const path = `${folder}.tgz`
        const argv = ['tar', '--force-local', '-czvf', path, '--', folder]
        const request = { argv, timeoutMs: 3_600_000, label: path, data: { path } }
        return jobs.wait(await jobs.start(request, context), 30_000, context)
      },
    })

    const listArchives = defineTool({
      name: 'list_archives',
      title: 'List archives',
      description: 'Lists the archives that archive_folder has made.',
      effect: 'read',
      input: Type.Object({}),
      output: Type.Object({ paths: Type.Array(Type.String()) }),
      run: () => ({ paths: db.prepare('SELECT path FROM archives_made').pluck().all() }),
    })

    app.gangway.addTools([archiveFolder, listArchives])
  },
  { name: 'archives' },
)

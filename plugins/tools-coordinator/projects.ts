import { posix } from 'node:path'
import { cutText, GangwayError, nearest } from 'gangway-mcp/plugin'
import type { Tab } from '../tools-panes/public.js'

/** What has a Coordinator: the whole computer, or one tab. */
export interface Project {
  project: string
  title: string
  folder: string
}

export const ALL = 'all'

export function listProjects(tabs: readonly Tab[], home: string): Project[] {
  return [
    { project: ALL, title: 'All projects', folder: home },
    ...tabs.map(({ tabId, title, folder }) => ({ project: tabId, title, folder })),
  ]
}

/** By id, else by title, else by folder, else by title in any letter case. */
export function findProject(wanted: string, tabs: readonly Tab[], home: string): Project {
  const projects = listProjects(tabs, home)
  const inTabs = projects.slice(1)
  const typed = wanted.trim()
  const folded = typed.toLowerCase()
  const path = /^[~/]/.test(typed) && posix.resolve(typed.replace(/^~(?=\/|$)/, () => home))
  const [match, ...others] =
    [
      projects.filter(({ project }) => project === typed),
      inTabs.filter(({ title }) => title === wanted),
      inTabs.filter(({ folder }) => posix.resolve(folder) === path),
      projects.filter(({ project, title }) => project === folded || title.toLowerCase() === folded),
    ].find((matches) => matches.length > 0) ?? []

  const quoted = JSON.stringify(cutText(wanted, 200))
  if (!match) {
    const [similar] = nearest(typed, [ALL, ...tabs.map(({ title }) => title)])
    const hint = similar === undefined ? '' : `Did you mean "${similar}"? `
    const problem = `No open tab has the id, title or folder ${quoted}.`
    throw new GangwayError('NOT_FOUND', problem, `${hint}Call list_coordinators for the projects.`)
  }
  if (others.length === 0) return match
  const choices = [match, ...others].map(({ project, title }) => `${project} (${title})`)
  const problem = `${quoted} fits ${choices.length} tabs.`
  throw new GangwayError('INVALID_ARGUMENTS', problem, `Give one by id: ${choices.join(', ')}.`)
}

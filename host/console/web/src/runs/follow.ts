import { reactive } from 'vue'
import { api, Problem } from '../api/client'
import { readEvents } from '../api/events'
import { apply, emptyTranscript, isActive, type Transcript } from './transcript'

export interface FollowedRun extends Transcript {
  id: string
  /** Whose it is, when an admin reads someone else's. */
  user?: string
  /** The connection has dropped, and we are trying again. */
  offline: boolean
  /** Why its events cannot be had at all. */
  lost?: unknown
}

const LONGEST_PAUSE_MILLISECONDS = 8000

export const runOf = (id: string, user?: string): FollowedRun =>
  reactive({ ...emptyTranscript(), id, user, offline: false })

/** Reads a run from its first event to its last, across dropped connections. It never throws. */
export async function follow(run: FollowedRun, signal: AbortSignal) {
  Object.assign(run, emptyTranscript(), { lost: undefined })
  let after = ''
  let failures = 0
  while (!signal.aborted) {
    try {
      for await (const { events, lastId } of readEvents(run, after, signal)) {
        for (const event of events) apply(run, event)
        after = lastId
        failures = 0
        run.offline = false
      }
    } catch (error) {
      if (error instanceof Problem && error.status >= 400 && error.status < 500) {
        Object.assign(run, { status: 'failed', lost: error, offline: false })
      } else {
        run.offline = isActive(run)
      }
    }
    if (!isActive(run)) return
    await new Promise((resolve) =>
      setTimeout(resolve, Math.min(LONGEST_PAUSE_MILLISECONDS, 250 * 2 ** failures++)),
    )
  }
}

export async function resume(run: FollowedRun, signal: AbortSignal) {
  const { data: events } = await api.POST('/v1/runs/{id}/resume', {
    params: { path: { id: run.id } },
    parseAs: 'stream',
  })
  void follow(run, signal)
  await events?.cancel()
}

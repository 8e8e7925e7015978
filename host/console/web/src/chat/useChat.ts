import { computed, onScopeDispose, shallowReactive, shallowRef, watch } from 'vue'
import { useRouter } from 'vue-router'
import { api, body, path, type Schemas } from '../api/client'
import { follow, resume, runOf, type FollowedRun } from '../runs/follow'
import { isActive } from '../runs/transcript'
import type { Load } from '../state/useLoad'
import { useConversations } from './conversations'
import { turnsOf, type Turn } from './turns'

/** Each turn shown costs a request for its run's events. */
const MESSAGES_IN_A_PAGE = 30

export type Choices = Pick<Schemas['RunRequest'], 'agent' | 'model' | 'knowledge'>

/** The conversation that `id` names, or a new one while it names none. */
export function useChat(id: () => string | undefined) {
  const router = useRouter()
  const conversations = useConversations()
  const turns = shallowReactive<Load<Turn[]>>({
    value: undefined,
    error: undefined,
    more: undefined,
    reload: open,
  })
  const latestRun = shallowRef<Schemas['RunInfo']>()
  const lastRun = computed(() => turns.value?.at(-1)?.run)
  const busy = computed(() => !!lastRun.value && isActive(lastRun.value))
  let openId: string | undefined
  let leaving = new AbortController()

  async function open() {
    leaving.abort()
    leaving = new AbortController()
    openId = id()
    latestRun.value = undefined
    Object.assign(turns, { value: openId ? undefined : [], error: undefined, more: undefined })
    if (openId) await loadPage(openId, leaving.signal)
  }

  async function loadPage(id: string, signal: AbortSignal, after?: string) {
    try {
      const page = await body(
        api.GET('/v1/conversations/{id}/messages', {
          params: { path: { id }, query: { limit: MESSAGES_IN_A_PAGE, after } },
          signal,
        }),
      )
      const { runs } = await body(
        api.GET('/v1/runs', { params: { query: { conversation_id: id, limit: 1 } }, signal }),
      )
      const known = new Map((turns.value ?? []).flatMap(({ run }) => (run ? [[run.id, run] as const] : [])))
      const earlier = turnsOf(page.messages, known)
      const liveId = runs.find(isActive)?.run_id
      await Promise.all(
        earlier.map(({ run }) => {
          if (!run || known.has(run.id)) return
          const ended = follow(run, signal)
          return run.id === liveId ? undefined : ended
        }),
      )
      if (signal.aborted) return
      latestRun.value ??= runs[0]
      // A page may end in the middle of a turn.
      const later = (turns.value ?? []).filter((turn) => !earlier.some(({ key }) => key === turn.key))
      turns.value = [...earlier, ...later]
      turns.more = page.next ? () => loadPage(id, signal, page.next!) : undefined
    } catch (error) {
      if (!signal.aborted) turns.error = error
    }
  }

  async function send(content: string, files: Schemas['AttachedFile'][], choices: Choices) {
    const { signal } = leaving
    // In the background, a run goes on while its page is reloaded or left.
    const request = {
      ...choices,
      message: content,
      conversation_id: openId,
      files: files.map((file) => file.id),
      background: true,
      stream: false,
    }
    const started = (await body(api.POST('/v1/runs', { body: request }))) as Schemas['RunInfo']
    void conversations.reload()
    if (signal.aborted) return
    const run = runOf(started.run_id)
    turns.value = [...(turns.value ?? []), { key: run.id, prompt: { content, files }, run, stored: [] }]
    void follow(run, signal)
    openId = started.conversation_id
    await router.replace(path`/chat/${openId}`)
  }

  const stop = () => api.POST('/v1/runs/{id}/cancel', { params: { path: { id: lastRun.value!.id } } })

  void open()
  watch(id, (now) => now !== openId && open())
  onScopeDispose(() => leaving.abort())
  return { turns, latestRun, busy, send, stop, resume: (run: FollowedRun) => resume(run, leaving.signal) }
}

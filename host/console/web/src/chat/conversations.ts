import { effectScope } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { usePages, type Load } from '../state/useLoad'

let shared: Load<Schemas['ConversationInfo'][]> | undefined

/** The one list that the sidebar shows and the chat keeps fresh. */
export function useConversations() {
  shared ??= effectScope(true).run(() =>
    usePages(
      (after) => body(api.GET('/v1/conversations', { params: { query: { after } } })),
      (page) => page.conversations,
    ),
  )
  return shared!
}

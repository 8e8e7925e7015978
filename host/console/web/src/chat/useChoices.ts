import { computed, reactive, watch, type Ref } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { useLoad } from '../state/useLoad'
import type { Choices } from './useChat'

/** Who answers, with which model and from which knowledge. An empty choice leaves it to the agent. */
export function useChoices(latestRun: Ref<Schemas['RunInfo'] | undefined>) {
  const chosen = reactive({ agent: '', model: '', base: '' })
  const offered = useLoad(async () => {
    const [{ agents }, { bases }, { data }] = await Promise.all([
      body(api.GET('/v1/agents')),
      body(api.GET('/v1/knowledge')),
      body(api.GET('/v1/models')),
    ])
    // This route speaks OpenAI's dialect, which the OpenAPI document does not describe.
    const listed = data as { id: string; kind: string; owned_by: string; notice?: string | null }[]
    const chatting = listed.filter((it) => it.kind === 'chat')
    return {
      agents,
      models: chatting.map((it) => it.id),
      hasLocal: chatting.some((it) => it.owned_by === 'local'),
      hasBuiltIn: chatting.some((it) => it.notice),
      bases: [...new Set(bases.map((base) => base.name))],
    }
  })

  watch([latestRun, () => offered.value], ([run, offer]) => {
    if (!offer) return
    const agent = offer.agents.find((it) => it.name === (run?.agent ?? chosen.agent)) ?? offer.agents[0]
    chosen.agent = agent?.name ?? ''
    if (run) chosen.model = offer.models.includes(run.model) ? run.model : ''
  })

  const request = computed<Choices>(() => ({
    agent: chosen.agent || undefined,
    model: chosen.model || undefined,
    knowledge: chosen.base ? [chosen.base] : undefined,
  }))
  return { chosen, offered, request }
}

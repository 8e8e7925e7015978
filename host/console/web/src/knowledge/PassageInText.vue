<script setup lang="ts">
import { useTemplateRef, watch } from 'vue'
import { api, body, type Schemas } from '../api/client'
import { useLoad } from '../state/useLoad'
import ErrorNote from '../ui/ErrorNote.vue'

const NEIGHBOURS = 2

const props = defineProps<{ found: Schemas['Found']; scope?: Schemas['Scope'] }>()
const around = useLoad(async () => {
  const { base, document_id: document, chunk } = props.found
  const first = Math.max(0, chunk - NEIGHBOURS)
  const query = { scope: props.scope, after: String(first), limit: chunk - first + NEIGHBOURS + 1 }
  const { chunks } = await body(
    api.GET('/v1/knowledge/{base}/documents/{document}/chunks', {
      params: { path: { base, document }, query },
    }),
  )
  const whole = chunks.filter((it) => typeof it.parent !== 'number')
  return { before: whole.filter((it) => it.number < chunk), after: whole.filter((it) => it.number > chunk) }
})

const passage = useTemplateRef('passage')
watch(
  () => around.value,
  () => passage.value?.scrollIntoView({ block: 'center' }),
  { flush: 'post' },
)
</script>

<template>
  <ErrorNote :error="around.error" />
  <p v-for="chunk in around.value?.before" :key="chunk.number" class="lines muted">{{ chunk.text }}</p>
  <p ref="passage" class="lines">
    <mark>{{ found.text || found.context }}</mark>
  </p>
  <p v-for="chunk in around.value?.after" :key="chunk.number" class="lines muted">{{ chunk.text }}</p>
</template>

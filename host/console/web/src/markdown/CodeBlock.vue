<script setup lang="ts">
import { h, shallowRef } from 'vue'
import CopyButton from '../ui/CopyButton.vue'

/** Highlighting more than this on each update of a stream would be felt. */
const MAX_HIGHLIGHTED = 20_000

const props = defineProps<{ code: string; language?: string }>()
const highlighter = shallowRef<typeof import('./highlight')>()
import('./highlight').then((loaded) => (highlighter.value = loaded), console.warn)

function HighlightedCode() {
  const { code, language } = props
  return h('code', [
    language && highlighter.value && code.length <= MAX_HIGHLIGHTED
      ? highlighter.value.highlight(code, language)
      : code,
  ])
}
</script>

<template>
  <div class="code">
    <div class="row">
      <small class="grow">{{ language }}</small>
      <CopyButton :text="code" />
    </div>
    <pre tabindex="0"><HighlightedCode /></pre>
  </div>
</template>

<style scoped>
.code {
  border: 1px solid var(--line);
  border-radius: 10px;
  background: var(--sunken);
}
.row {
  padding-left: 0.9rem;
}
pre {
  padding: 0 0.9rem 0.8rem;
  overflow-x: auto;
  line-height: 1.55;
}
</style>

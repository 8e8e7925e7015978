<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../i18n'
import { duration } from '../i18n/format'
import type { Transcript } from './transcript'

const props = defineProps<{ run: Transcript; milliseconds: number }>()

/** Events carry no time of day, so each call is drawn as its share of the whole run. */
const bars = computed(() => {
  const calls = props.run.steps.flatMap((step) =>
    step.kind === 'call' && step.result ? { name: step.call.name, time: step.result.duration_ms } : [],
  )
  return [{ name: t('Whole run'), time: props.milliseconds }, ...calls]
})
</script>

<template>
  <div class="card timeline">
    <template v-for="({ name, time }, index) in bars" :key="index">
      <span class="clip">{{ name }}</span>
      <span class="bar" :style="{ width: `${Math.min(100, (100 * time) / (milliseconds || 1))}%` }" />
      <small>{{ duration(time) }}</small>
    </template>
  </div>
</template>

<style scoped>
.timeline {
  display: grid;
  grid-template-columns: fit-content(35%) 1fr auto;
  align-items: center;
  gap: 0.4rem 1rem;
  font-size: 0.875rem;
}
.bar {
  min-width: 3px;
  height: 0.5rem;
  border-radius: 3px;
  background: var(--accent);
}
.bar:nth-child(2) {
  background: var(--line-strong);
}
small {
  text-align: end;
}
</style>

<script setup lang="ts">
import { Circle, CircleCheck, CircleSlash } from '@lucide/vue'
import { computed } from 'vue'
import { t } from '../i18n'
import ErrorNote from '../ui/ErrorNote.vue'
import StatusBadge from '../ui/StatusBadge.vue'
import type { PlannedTask, Transcript } from './transcript'

const props = defineProps<{ tasks: PlannedTask[] }>()
defineSlots<{ default(props: { work: Transcript }): unknown }>()
const done = computed(() => props.tasks.filter(({ task }) => task.status === 'completed').length)
</script>

<template>
  <section class="list" :aria-label="t('Plan')">
    <div class="row">
      <strong class="grow">{{ t('Plan') }}</strong>
      <small>{{ t('{done} of {total} done', { done, total: tasks.length }) }}</small>
    </div>
    <details v-for="{ task, work } in tasks" :key="task.id">
      <summary class="row">
        <span v-if="task.status === 'in_progress'" class="spinner" />
        <CircleCheck v-else-if="task.status === 'completed'" class="done" />
        <component
          :is="['pending', 'waiting'].includes(task.status) ? Circle : CircleSlash"
          v-else
          class="muted"
        />
        <span class="grow">{{ task.title }}</span>
        <StatusBadge :status="task.status" />
      </summary>
      <div class="stack tight">
        <small>{{ task.agent }} · {{ task.description }}</small>
        <slot v-if="work.steps.length" :work />
        <p v-else-if="task.result" class="lines">{{ task.result }}</p>
        <ErrorNote :error="task.error" />
      </div>
    </details>
  </section>
</template>

<style scoped>
section {
  font-size: 0.875rem;
}
summary::-webkit-details-marker {
  display: none;
}
.done {
  color: var(--accent);
}
.spinner {
  margin: 0.1rem;
}
.stack {
  margin: 0.5rem 0 0 1.6rem;
}
</style>

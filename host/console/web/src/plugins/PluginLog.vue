<script setup lang="ts">
import { api, body, type Schemas } from '../api/client'
import { language, t } from '../i18n'
import { useLoad } from '../state/useLoad'
import { usePolling } from '../state/usePolling'
import LoadState from '../ui/LoadState.vue'

const props = defineProps<{ name: string; scope: Schemas['Scope'] }>()
const lines = useLoad(
  async () =>
    (
      await body(
        api.GET('/v1/plugins/{name}/logs', {
          params: { path: { name: props.name }, query: { scope: props.scope } },
        }),
      )
    ).lines,
)
usePolling(lines.reload, () => !lines.error, 3000)
const shown = (line: Schemas['LogLine']) =>
  `${new Date(line.time).toLocaleTimeString(language.value)} ${line.level.padEnd(5)} ${line.message}`
</script>

<template>
  <h2>{{ t('Log') }}</h2>
  <LoadState v-slot="{ value }" :of="lines">
    <pre v-if="value.length" class="output" tabindex="0">{{ value.map(shown).join('\n') }}</pre>
    <p v-else class="muted">{{ t('It has logged nothing. Lines appear here as it runs.') }}</p>
  </LoadState>
</template>

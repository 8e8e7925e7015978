<script setup lang="ts">
import { computed } from 'vue'
import type { Schemas } from '../api/client'
import { t } from '../i18n'

const props = defineProps<{ output: Schemas['ToolOutput'] }>()

/** Only pixels that came with the result: an address would be fetched, and SVG is a document. */
const images = computed(() =>
  (props.output.media ?? []).flatMap((media) =>
    'data' in media && /^image\/(png|jpeg|gif|webp)$/.test(media.media_type)
      ? `data:${media.media_type};base64,${media.data}`
      : [],
  ),
)
</script>

<template>
  <pre class="output" :class="{ failed: output.is_error }" tabindex="0">{{ output.content }}</pre>
  <img v-for="(image, index) in images" :key="index" :src="image" :alt="t('Image from the tool')" />
</template>

<style scoped>
.failed {
  color: var(--bad);
}
img {
  align-self: flex-start;
  max-width: 100%;
  border-radius: 8px;
}
</style>

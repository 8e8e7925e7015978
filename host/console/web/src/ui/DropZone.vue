<script setup lang="ts">
import { Upload } from '@lucide/vue'
import { ref } from 'vue'

defineProps<{ label: string; hint?: string; accept?: string; single?: boolean }>()
const emit = defineEmits<{ files: [File[]] }>()
const hovered = ref(false)

function take(files?: FileList | null) {
  hovered.value = false
  if (files?.length) emit('files', [...files])
}

function choose(event: Event) {
  const input = event.target as HTMLInputElement
  take(input.files)
  input.value = ''
}
</script>

<template>
  <label
    :class="{ hovered }"
    @dragover.prevent="hovered = true"
    @dragleave="hovered = false"
    @drop.prevent="take($event.dataTransfer?.files)"
  >
    <Upload />
    <span>{{ label }}</span>
    <small v-if="hint">{{ hint }}</small>
    <input type="file" class="unseen" :accept :multiple="!single" @change="choose" />
  </label>
</template>

<style scoped>
label {
  position: relative;
  align-items: center;
  padding: 1.4rem 1rem;
  border: 1.5px dashed var(--line-strong);
  border-radius: 12px;
  text-align: center;
  cursor: pointer;
}
label:hover,
label:has(:focus-visible),
.hovered {
  border-color: var(--accent);
  background: var(--accent-soft);
}
</style>

<script setup lang="ts">
import type { Upload } from '../state/useUploads'
import ErrorNote from './ErrorNote.vue'

defineProps<{ uploads: Set<Upload> }>()
</script>

<template>
  <template v-for="(upload, index) in uploads" :key="index">
    <ErrorNote v-if="upload.error" :error="upload.error">
      <small>{{ upload.name }}</small>
    </ErrorNote>
    <div v-else class="row">
      <small class="grow clip">{{ upload.name }}</small>
      <progress :value="upload.fraction" :aria-label="upload.name" />
    </div>
  </template>
</template>

<script setup lang="ts">
import { CircleAlert } from '@lucide/vue'
import { sentence } from '../i18n/format'

defineProps<{ error: unknown }>()
</script>

<template>
  <div v-if="error" class="note bad" role="alert">
    <CircleAlert />
    <span class="grow">{{ sentence(error instanceof Error ? error.message : String(error)) }}</span>
    <slot />
  </div>
</template>
